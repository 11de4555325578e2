# What the depthwise families share. Vectors run across the groups.
version: 1

derived:
  finish_vector: 1
  resident_blocks: max(1, min(1024, 65536 // (registers + 16)) // threads)
  min_blocks: resident_blocks if target.vendor == 'nvidia' else 1
  pack_gathered: gathered_group_vector % vec != 0
  pack_dense: for_weights and dense_group_vector % vec != 0
  blocks_across: ceil_div(ceil_div(groups, vec), max(most_lanes, 1))
  lanes: ceil_div(ceil_div(groups, vec), blocks_across)
  rows: threads // lanes
  slots: target.compute_units * resident_blocks

  # The cost model, in nanoseconds: instructions, memory, or one thread's chain of loads.
  memory_time: (gathered_elements + dense_elements + result_elements) * 1.0 * element_bytes / phases / target.memory_rate
  repack_time: (pack_gathered + pack_dense) * (5000.0 + gathered_elements * 3.1 * element_bytes / target.memory_rate)

rules:
  exact_type:
    check: dtype != 'tf32'
    why: tf32 exists only on matrix units
  vector:
    check: 2 <= vec <= 8 and 4 <= vec * element_bytes <= 16
    why: a load moves from 2 to 8 elements, and from 4 to 16 bytes

requires:
  depthwise:
    check: channels == 1 and features == 1
    why: each group must have one input and one output channel
  filter_size:
    check: most_lanes >= 1
    why: the filter of one vector of channels must fit in LDS
  splits:
    check: for_weights or requested_splits <= 1
    why: only backward weight splits its sum
  block_count:
    check: block_count < 2**31
    why: a launch has under 2^31 blocks

launch:
  lanes: lanes
  result_vector_bytes: min(16, vec * out_bytes)
  cost: >
    phases * (1300.0 + 3400.0 * for_weights + max(issue_time, memory_time, waiting_time)
              + 0.23 * (issue_time + memory_time + waiting_time)) + repack_time

helpers:
  finish:
    family: conv_finish
    when: for_weights
    values: {direction: direction, dtype: dtype, out_dtype: out_dtype, vec: 1}

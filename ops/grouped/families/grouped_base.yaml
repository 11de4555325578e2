# What the grouped kernels share, and a part for each op that they serve.
#
# A tile has up to tile_m rows of one group, and tile_n of the weights' columns. A kernel's own file
# gives `resident_blocks`, the time of a K step and a tile's overhead.
version: 1

axes:
  dtype: [f16, bf16]
  major: [k, n]  # the weights' contiguous axis: the one that is summed over, or the result's columns
  format: {values: [dense, f8_block128, f8_rowwise, w8a16, w4a16_g128, mxfp4], default: dense}

derived:
  is_dense: format == 'dense'
  weight_bits: 16 if is_dense else 4 if format in ('w4a16_g128', 'mxfp4') else 8
  # Of one K step of a tile. A block of 64 x 128 nibbles has a word of scales for each row.
  weight_bytes: tile_n * (tile_k * weight_bits // 8 + (4 if weight_bits == 4 else 0))
  # As in scaled_base.yaml.
  own_layout: >
    1000 + 100 * (target.vendor == 'nvidia') + 10 * (target.fp8 == 'fnuz')
    + (format == 'f8_rowwise') + 2 * (format == 'w8a16') + 3 * (format == 'w4a16_g128') + 4 * (format == 'mxfp4')
  # No ends give more rows of tiles than this: each group, and the tail, may end in a part of one.
  most_row_tiles: min(rows, rows // tile_m + group_count + 1)

rules:
  packing: {check: is_dense or major == 'k' and tile_k == 128, why: packed weights lie in steps of 128 along K}

requires:
  layout:
    check: is_dense or layout == own_layout or layout == -1
    why: >
      `layout` must be the double that the packed weights start with. If it is, they were packed for another
      format, target or release; pack them again with this library
  sizes:
    check: max(rows, group_count, longest_side) < 2**30 and most_row_tiles * most_across < 2**31
    why: the rows, the groups and the weights' sides must be under 2^30, and the tiles under 2^31

launch:
  threads: threads
  lds_bytes: lds_bytes

# Only the device knows the routing, so this takes it for mildly uneven.
coefficients: {part_filled: 0.6 tiles, overlap_loss: 0.15 x}
cost:
  mean_rows: rows / max(group_count, 1)
  busy_groups: group_count * min(1.0, mean_rows / (1 + mean_rows / 2))
  row_tiles: max(busy_groups, rows / tile_m + part_filled * busy_groups)
  tile_rows: rows / max(row_tiles, 1.0)
  slots: target.compute_units * resident_blocks
  memory_time: (weights_read * weight_bits / 8 + 2 * activations_moved) / target.memory_rate
  total: launch_time + max(busy_time, memory_time) + overlap_loss * min(busy_time, memory_time)

parts:
  gemm:
    derived:
      rows: m
      group_count: groups
      longest_side: max(n, k)
      most_across: ceil_div(n, tile_n)
      across: most_across
      scratch_bytes: 0
    requires:
      packed:
        check: is_dense or weights_stride_2 == 1 and weights_alignment == 16
        why: each packed weight is contiguous, and starts at a multiple of 16 bytes
      major:
        check: not is_dense or k * n * groups == 0 or ((weights_stride_1 == 1 or k == 1) if major == 'k' else weights_stride_2 == 1)
        why: the weights must be contiguous along K for major k, and along N for major n
    coefficients: {kernel_launch: 3000 ns, last_round: 0.5 rounds}
    cost:
      launch_time: kernel_launch
      weights_read: busy_groups * k * n
      activations_moved: 1.0 * m * (k + n)
      busy_time: >
        max(1.0, row_tiles * across / slots + last_round) * (ceil_div(k, tile_k) * k_step_time + tile_overhead)

  # The instance runs twice: up, with half of a tile's weights for the gate, and down.
  layer:
    derived:
      rows: tokens * top_k
      group_count: experts
      longest_side: max(2 * intermediate, hidden, tokens)
      up_across: ceil_div(2 * intermediate, tile_n)
      down_across: ceil_div(hidden, tile_n)
      most_across: max(up_across, down_across)
      across: up_across if stage == 0 else down_across
      sort_chunks: 1 if rows <= 128 else min(128, ceil_div(rows, 128))
      # See LayerWorkspace.
      scratch_bytes: >
        256 + rows * (16 * (ceil_div(hidden, 8) + ceil_div(intermediate, 8)) + 8) + 4 * (experts + 1) * (sort_chunks + 1)
    requires:
      packed:
        check: is_dense or gate_up_stride_2 == 1 and down_stride_2 == 1 and gate_up_alignment == 16 and down_alignment == 16
        why: each packed weight is contiguous, and starts at a multiple of 16 bytes
      major:
        check: >
          not is_dense or hidden * intermediate * experts == 0
          or (gate_up_stride_2 == 1 and down_stride_2 == 1 if major == 'k'
              else gate_up_stride_1 == 1 and (down_stride_1 == 1 or hidden == 1))
        why: gate_up and down must both be contiguous along their last axis for major k, or the one before it for major n
    launch:
      stages: 2
      chunks: sort_chunks
    helpers:
      count: {family: moe_routing, values: {dtype: dtype, step: "'count'"}}
      place: {family: moe_routing, values: {dtype: dtype, step: "'place'"}}
      combine: {family: moe_routing, values: {dtype: dtype, step: "'combine'"}}
    coefficients: {kernel_launches: 12000 ns, last_round: 0.5 rounds}
    cost:
      launch_time: kernel_launches
      weights_read: 3 * busy_groups * hidden * intermediate
      activations_moved: 2.0 * (rows + tokens) * hidden + 2.0 * rows * intermediate
      busy_time: >
        max(1.0, row_tiles * up_across / slots + last_round) * (ceil_div(hidden, tile_k) * k_step_time + tile_overhead)
        + max(1.0, row_tiles * down_across / slots + last_round) * (ceil_div(intermediate, tile_k) * k_step_time + tile_overhead)

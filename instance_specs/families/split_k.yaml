# The choice of splits, and the cost model, for `batch` products of m x k by k x n in tiles.
#
# Times are in nanoseconds, and a turn is one K tile of one block. A family gives a turn's work and
# latency, the time of a tile, a launch and any repacking, its blocks for one split (`block_tiles`),
# and the bytes that move through memory and through L2. The constants were fitted on an H100.
version: 1

derived:
  k_tiles: ceil_div(k, tile_k)
  memory_time: max(moved_bytes, loaded_bytes / 2) / target.memory_rate
  partial_time: 8.0 * m * n * batch / target.memory_rate

  # Split K until the device is full, if that saves more than the second pass costs.
  filling_splits: >
    max(1, min(target.compute_units * split_blocks // max(block_tiles, 1), k_tiles // 4, max(16, k_tiles // 64)))
  unsplit_time: k_tiles * 1.0 * max(turn_work, turn_latency)
  splitting_pays: >
    max(unsplit_time / filling_splits, memory_time) + 1350 + filling_splits * partial_time
    < max(unsplit_time, memory_time) + 0.15 * min(unsplit_time, memory_time)
  wanted_splits: filling_splits if splitting_pays else 1
  # The runtime requests others if these are too long, or their partial sums too large.
  splits: max(1, min(k_tiles, requested_splits if requested_splits > 0 else wanted_splits))

  # Blocks that could share a compute unit often do, even while others idle.
  blocks_per_unit: max(ceil_div(block_tiles * splits, target.compute_units), 1.4 if resident_blocks > 1 else 1)
  block_rounds: ceil_div(block_tiles * splits, target.compute_units * resident_blocks)
  busy_time: >
    ceil_div(k_tiles, splits) * max(blocks_per_unit * turn_work, block_rounds * turn_latency)
    + blocks_per_unit * tile_time
  finish_time: 1350 + splits * partial_time if splits > 1 else 0

requires:
  tile_count:
    check: block_tiles * splits < 2**31 and k_tiles < 2**31
    why: a launch has under 2^31 tiles of the result, splits included, and under 2^31 tiles of K

launch:
  cost: launch_time + max(busy_time, memory_time) + 0.15 * min(busy_time, memory_time) + repack_time + finish_time

# Convolution as an implicit GEMM. An input that the vectors do not fit, such as three channels or
# NCHW, is packed into the workspace first.
version: 1

derived:
  a_along_k: not for_weights
  b_along_k: op == 'conv_fwd'
  finish_vector: 1 if for_weights and vec < 4 else 4

  m: features if for_weights else pixels
  n: padded_taps if for_weights else features
  k: pixels if for_weights else padded_taps
  batch: groups
  pack_gathered: gathered_vector % vec != 0
  pack_dense: dense_vector % vec != 0

  block_tiles: ceil_div(m, tile_m) * ceil_div(n, tile_n) * groups
  moved_bytes: ((gathered_elements + dense_elements) * 1.0 * element_bytes + result_elements * 1.0 * out_bytes) / phases
  loaded_bytes: (m * 1.0 * ceil_div(n, tile_n) + n * 1.0 * ceil_div(m, tile_m)) * k * groups * element_bytes
  # Costs are for one phase.
  repack_time: >
    ((pack_gathered + pack_dense) * 1300.0
     + (pack_gathered * gathered_elements + pack_dense * dense_elements) * 3.3 * element_bytes / target.memory_rate) / phases
  launch_time: 1600.0
  # A filter's gradient has few tiles and a very long sum.
  filling_splits: max(1, min(target.compute_units * split_blocks // max(block_tiles, 1), k_tiles // 4))

launch:
  blocks: ceil_div(n, tile_n) * groups
  block_rows: tile_m
  result_vector_bytes: min(vec, 4) * out_bytes if for_weights else 16
  cost: phases * (launch_time + max(busy_time, memory_time) + 0.037 * min(busy_time, memory_time) + repack_time + finish_time)

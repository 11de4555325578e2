# The implicit GEMM on the pipelines of tiled.yaml.
version: 1
includes: [conv/kernels/conv.hpp]

axes:
  write: {values: [store, atomic], default: store}

derived:
  vec_a: vec
  vec_b: vec
  vec_c: full_out_vector
  c_along_n: True
  # A load in flight keeps a 64-bit address and its coordinates.
  copy_registers: >
    (loads_a + loads_b) * (2 + ceil_div(vec * element_bytes, 4) * (pipeline != 'async'))
    + (loads_b if for_weights else loads_a) * decoded_rank * (2 if vec == 1 else 1) + 8
  narrowness: full_vector / vec * (1 if filter == '1x1' else 2.0)
  split_blocks: min(resident_blocks, 4)
  turn_work: >
    2 * tile_m * tile_n * tile_k / unit_rate * (1.5 + (16.0 if pipeline == 'async' else 15.0) * narrowness / reuse)
  turn_latency: 650.0 if pipeline == 'async' else 800 + (turn_work if pipeline == 'single' else 0)
  tile_time: tile_m * tile_n / 9.9 + 350.0

rules:
  atomic:
    check: write == 'store' or for_weights
    why: only backward weight adds its splits atomically

rank: 1000 * vec - abs(reuse - 64) + (pipeline != 'single') * 8 + (filter == '1x1') * 200 + (epilogue != 'any') * 100

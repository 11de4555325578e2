# GEMM on the vector ALUs, for types and targets without a matrix instruction.
version: 1
family: gemm_simt
uses: [types.yaml, gemm_common.yaml, split_k.yaml, vector_unit.yaml, tiled.yaml, gemm_tiled.yaml]
id: "{dtype}_{layout}_{tile_m}x{tile_n}x{tile_k}_w{waves_m}x{waves_n}_{pipeline}{stages}_v{vec_a}x{vec_b}x{vec_c}_b{min_blocks}"

presets:
  minimal:
    - &fallback
      {tile_m: =fallback_tile, tile_n: =fallback_tile, tile_k: =64 // element_bytes, waves_m: 2, waves_n: 2,
       pipeline: prefetch, stages: 1, vec_a: 1, vec_b: 1, vec_c: 1, min_blocks: 1}
  default:
    - *fallback
    - <<: *fallback
      vec_a: =full_vector
      vec_b: =full_vector
      vec_c: =full_out_vector
      each:
        - {tile_m: 32, tile_n: 32, pipeline: single}
        - {tile_m: 16, tile_n: 64, waves_m: 1, waves_n: 4}
        - {stages: 2}
        - {tile_m: 128, tile_n: "=64 if dtype == 'f64' else 128", waves_m: 4, stages: 2}
  all:
    - tile_m: [16, 32, 48, 64, 96, 128]
      tile_n: [16, 32, 48, 64, 96, 128]
      min_blocks: 1
      vec_b: =vec_a
      vec_c: "=min(vec_a, full_out_vector)"
      each:
        - {vec_a: =full_vector}
        - {tile_m: [32, 64], tile_n: [32, 64], waves_m: 2, waves_n: 2, write: [store, atomic]}

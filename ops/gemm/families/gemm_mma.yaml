# GEMM on matrix instructions: MFMA on CDNA, WMMA on RDNA, mma.sync on NVIDIA.
version: 1
family: gemm_mma
uses: [types.yaml, gemm_common.yaml, split_k.yaml, matrix_unit.yaml, tiled.yaml, gemm_tiled.yaml]
id: "{dtype}_{layout}_{tile_m}x{tile_n}x{tile_k}_w{waves_m}x{waves_n}_i{instruction}_{pipeline}{stages}_v{vec_a}x{vec_b}x{vec_c}_b{min_blocks}"

presets:
  minimal:
    - &fallback
      {tile_m: =fallback_tile, tile_n: =fallback_tile, tile_k: =64 // element_bytes, waves_m: 2, waves_n: 2,
       instruction: "=target.small_instruction[dtype]", pipeline: prefetch, stages: 1,
       vec_a: 1, vec_b: 1, vec_c: 1, min_blocks: 1}

  default:
    - *fallback
    - {<<: *fallback, tile_m: 32, tile_n: 32, pipeline: single}
    # One operand or the output is odd. A large problem is better off repacked.
    - <<: *fallback
      vec_a: =full_vector
      vec_b: =full_vector
      repack: unaligned
      each:
        - {}
        - tile_m: 128
          tile_n: 128
          waves_m: =2 if cdna else 4
          instruction: "=target.large_instruction[dtype]"
          pipeline: "='async' if can_copy_async else 'prefetch'"
          stages: =4 if can_copy_async else 2
          vec_c: [1, 4]
    - {<<: *fallback, vec_a: =full_vector}
    - {<<: *fallback, vec_b: =full_vector}
    - {<<: *fallback, vec_a: "=max(1, 4 // element_bytes)", vec_b: =vec_a, vec_c: 2}
    - vec_a: =full_vector
      vec_b: =full_vector
      vec_c: =full_out_vector
      each:
        - instruction: "=target.small_instruction[dtype]"
          min_blocks: 1
          tile_k: =128 // element_bytes
          each:
            - {tile_m: 32, tile_n: 32, waves_m: 2, waves_n: 2, pipeline: [single, prefetch], stages: 1}
            - pipeline: "='async' if can_copy_async else 'prefetch'"
              stages: =4 if can_copy_async else 2
              each:
                - {tile_m: 16, tile_n: 64, waves_m: 1, waves_n: 4}
                - {tile_m: 64, tile_n: 16, waves_m: 4, waves_n: 1}
                - {tile_m: 32, tile_n: 64, waves_m: 2, waves_n: 2}
                - {tile_m: 64, tile_n: 64, waves_m: 2, waves_n: 2}
        - instruction: "=target.large_instruction[dtype]"
          min_blocks: 1
          tile_k: =64 // element_bytes
          each:
            - {tile_m: 64, tile_n: 64, waves_m: 2, waves_n: 2, pipeline: single, stages: 1}
            - waves_m: 2
              waves_n: 2
              pipeline: "='async' if can_copy_async else 'prefetch'"
              stages: =4 if can_copy_async else 2
              each: [{tile_m: 128, tile_n: 64}, {tile_m: 64, tile_n: 128}]
            - {tile_m: 128, tile_n: 128, waves_m: =2 if cdna else 4, waves_n: 2, pipeline: single, stages: 1}
            - {tile_m: 256, tile_n: 128, waves_m: 4, waves_n: 2, pipeline: [single, prefetch], stages: =1 if pipeline == 'single' else 2}
            - {tile_m: 128, tile_n: 128, waves_m: 4, waves_n: 2, pipeline: prefetch, stages: 2, where: not cdna}
            - {tile_m: 128, tile_n: 128, tile_k: =128 // element_bytes, waves_m: 2, waves_n: 2, pipeline: prefetch, stages: 1, min_blocks: 2, where: cdna}
            - {tile_m: 256, tile_n: 256, waves_m: 2, waves_n: 4, pipeline: pingpong, stages: 2, where: "cdna and target.generation != 'cdna1'"}
            - {tile_m: 128, tile_n: 128, tile_k: =128 // element_bytes, waves_m: 2, waves_n: 2, pipeline: async, stages: 3, min_blocks: 2, where: can_copy_async}
            - {tile_m: 128, tile_n: 256, tile_k: =128 // element_bytes, waves_m: 2, waves_n: 4, pipeline: async, stages: 3, where: can_copy_async}

  # Every tile, wave grid, instruction and pipeline with the widest vectors. The other axes vary on
  # the common tiles only, which keeps the list to a size that can be built.
  all:
    - {vec_a: =full_vector, vec_b: =full_vector, vec_c: =full_out_vector, stages: [1, 2, 3, 4], min_blocks: 1}
    - tile_m: [32, 64, 128]
      tile_n: [32, 64, 128]
      tile_k: =64 // element_bytes
      waves_m: [2, 4]
      waves_n: [1, 2]
      stages: [1, 2, 3]
      min_blocks: 1
      each:
        - {vec_b: =vec_a, vec_c: "=min(vec_a, full_out_vector)", write: [store, atomic]}
        - {vec_a: =full_vector, vec_b: 1, vec_c: 1}
        - {vec_a: 1, vec_b: =full_vector, vec_c: 1}
        - {vec_a: =full_vector, vec_b: =full_vector, vec_c: [1, 2], repack: [never, unaligned]}
        - {vec_a: =full_vector, vec_b: =full_vector, vec_c: =full_out_vector, min_blocks: [2, 3, 4]}

version: 1
id: "{dtype}_{layout}_{filter}_{tile_m}x{tile_n}x{tile_k}_w{waves_m}x{waves_n}_i{instruction}_{pipeline}{stages}_v{vec}_b{min_blocks}"

presets:
  minimal:
    - &fallback
      {filter: any, tile_m: 32, tile_n: 32, tile_k: =64 // element_bytes, waves_m: 2, waves_n: 2,
       instruction: "=target.small_instruction[dtype]", pipeline: prefetch, stages: 1, vec: 1, min_blocks: 1}

  default:
    - *fallback
    - <<: *fallback
      where: filter == 'any' or not channels_first  # whose images are not one run of pixels
      pipeline: "='async' if can_copy_async else 'prefetch'"
      stages: =3 if can_copy_async else 2
      vec: =full_vector
      min_blocks: =2 if nvidia else 1
      each:
        - {tile_m: 64, tile_n: 64, filter: [any, 1x1]}
        - {tile_m: 32, tile_n: 32, tile_k: =128 // element_bytes}
        # Narrow groups and few features, then few channels too.
        - where: not for_weights
          tile_m: 128
          waves_m: 4
          waves_n: 1
          each:
            - {tile_n: [16, 32]}
            - {tile_n: [16, 32, 64], vec: =full_vector // 2, where: element_bytes < 4}
        - where: for_weights
          tile_n: 128
          waves_m: 1
          waves_n: 4
          each:
            - {tile_m: [16, 32]}
            - {tile_m: [32, 64], tile_n: 64, vec: =full_vector // 2, waves_m: 2, waves_n: 2, where: element_bytes < 4}
        # On Hopper, wgmma takes the large 16-bit tiles.
        - where: target.generation != 'hopper' or element_bytes != 2
          instruction: "=target.large_instruction[dtype]"
          min_blocks: 1
          each:
            - {tile_m: 128, tile_n: 64}
            - {tile_m: 64, tile_n: 128}
            - {tile_m: 128, tile_n: 128, waves_m: =2 if cdna or nvidia else 4, filter: [any, 1x1]}

  all:
    - {vec: =full_vector, filter: any, tile_k: =64 // element_bytes, stages: [1, 2, 3], min_blocks: 1}
    - {tile_m: [32, 64, 128], tile_n: [32, 64], tile_k: [16, 32, 64], waves_m: 2, waves_n: [1, 2], stages: [1, 2, 3], min_blocks: [1, 2]}

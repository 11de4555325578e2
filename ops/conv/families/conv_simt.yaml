version: 1
id: "{dtype}_{layout}_{filter}_{tile_m}x{tile_n}x{tile_k}_w{waves_m}x{waves_n}_{pipeline}{stages}_v{vec}_b{min_blocks}"

presets:
  minimal:
    - &fallback
      {filter: any, tile_m: 32, tile_n: 32, tile_k: =64 // element_bytes, waves_m: 2, waves_n: 2,
       pipeline: prefetch, stages: 1, vec: 1, min_blocks: 1}
  default:
    - *fallback
    - <<: *fallback
      where: filter == 'any' or not channels_first  # whose images are not one run of pixels
      vec: =full_vector
      each:
        - {}
        - {tile_m: 64, tile_n: 64, stages: 2, filter: [any, 1x1]}
        - {tile_m: 128, tile_n: 64, waves_m: 4, stages: 2}
  all:
    - {tile_m: [16, 32, 64, 128], tile_n: [16, 32, 64, 128], tile_k: =64 // element_bytes, waves_m: [1, 2, 4], waves_n: [1, 2], min_blocks: 1}

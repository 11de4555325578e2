# The implicit GEMM on matrix instructions, or on the vector ALUs.
version: 1
op: [conv_fwd, conv_bwd_data, conv_bwd_weight]
uses: [matmul.yaml, conv_base.yaml]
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

rules:
  atomic:
    check: write == 'store' or for_weights
    why: only backward weight adds its splits atomically

rank: 1000 * vec - abs(reuse - 64) + (pipeline != 'single') * 8 + (filter == '1x1') * 200 + (epilogue != 'any') * 100

coefficients:
  {filling_blocks: 4 blocks/CU, gather_slowdown: 2.0 x, mma_slowdown: 1.5 x, store_rate: 9.9 outputs/ns, tile_overhead: 350.0 ns,
   async_load: 16.0 MACs/element, staged_load: 15.0 MACs/element, async_latency: 650.0 ns, staged_latency: 800 ns}
cost:
  split_blocks: min(resident_blocks, filling_blocks)
  narrowness: full_vector / vec * (1 if filter == '1x1' else gather_slowdown)
  k_step_work: >
    2 * tile_m * tile_n * tile_k / atom_rate * (mma_slowdown + (async_load if pipeline == 'async' else staged_load) * narrowness / reuse)
  k_step_latency: async_latency if pipeline == 'async' else staged_latency + (k_step_work if pipeline == 'single' else 0)
  tile_time: tile_m * tile_n / store_rate + tile_overhead

families:
  "{op}_mma":
    with: [implicit, split_k, mma, tiled, gather]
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

  "{op}_simt":
    with: [implicit, split_k, simt, tiled, gather]
    id: "{dtype}_{layout}_{filter}_{tile_m}x{tile_n}x{tile_k}_w{waves_m}x{waves_n}_{pipeline}{stages}_v{vec}_b{min_blocks}"
    presets:
      minimal:
        - &simt_fallback
          {filter: any, tile_m: 32, tile_n: 32, tile_k: =64 // element_bytes, waves_m: 2, waves_n: 2,
           pipeline: prefetch, stages: 1, vec: 1, min_blocks: 1}
      default:
        - *simt_fallback
        - <<: *simt_fallback
          where: filter == 'any' or not channels_first  # whose images are not one run of pixels
          vec: =full_vector
          each:
            - {}
            - {tile_m: 64, tile_n: 64, stages: 2, filter: [any, 1x1]}
            - {tile_m: 128, tile_n: 64, waves_m: 4, stages: 2}
      all:
        - {tile_m: [16, 32, 64, 128], tile_n: [16, 32, 64, 128], tile_k: =64 // element_bytes, waves_m: [1, 2, 4], waves_n: [1, 2], min_blocks: 1}

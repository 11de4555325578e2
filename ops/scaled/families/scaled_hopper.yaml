# scaled_gemm on Hopper's TMA and wgmma.
version: 1
uses: [scaled_base.yaml]
with: [formats, product]
template: scaled_hopper.hpp.j2
early_start: true
takes_epilogues: true
shard_size: 4

axes:
  tile_n: [64, 128, 192, 256]
  stages: {min: 2, max: 16}  # of each ring

derived:
  # A producer warpgroup is whole only where it has registers to give to the consumers.
  threads: 128 * consumers + (128 if moves_registers else 32 * groups_k)
  even_registers: min(255, 512 // ceil_div((4 * consumers + groups_k) * min_blocks, 4) // 8 * 8)
  moves_registers: registers > even_registers and min_blocks == 1 and consumers in (2, 3)
  producer_registers: 40 if consumers == 2 else 32
  consumer_registers: (232 if consumers == 2 else 160) if moves_registers else even_registers

  stage_bytes: >
    tile_m * 128 * x_bytes + ceil_div(tile_n // 64 * block_bytes, 1024) * 1024
    + (4 * tile_m + 16) * stages_scales + 16
  lds_budget: target.lds_per_unit // min_blocks - 1024
  most_stages: min(16, (lds_budget - 4 * consumers * least_patch_bytes) // (stage_bytes * groups_k))
  lds_bytes: groups_k * stages * stage_bytes + 4 * consumers * patch_bytes

rules:
  hopper: {check: target.generation == 'hopper', why: wgmma exists only on sm_90a}
  lds: {check: stages <= most_stages, why: the stages and the output's patches of min_blocks blocks must fit in LDS}
  registers: {check: registers <= consumer_registers, why: the sums and the operands must fit in a consumer's registers}

requires:
  depth: {check: k > 0, why: K must be at least 1}

launch:
  blocks: tiles * splits
  resident_blocks: min_blocks
  x_box_lines: min(tile_m, m)

coefficients: {tile_overhead: 640 ns, patch_rate: 9.7 outputs/ns, intake_rate: 150 bytes/ns}
cost:
  sharers: groups_k
  filling_blocks: 1
  step_time: max(busy_step, (min(tile_m, m) * 128 * x_bytes + tile_n // 64 * block_bytes / cluster) / intake_rate)
  outputs: min(tile_m, m) * tile_n
  split_tile_time: tile_overhead + outputs / patch_rate

families:
  # The transposed product: for weights that are widened, and for f8 with few rows of x.
  scaled_gemm_wgmma:
    includes: [scaled/kernels/scaled_wgmma.hpp]
    id: "{dtype}_{format}_{tile_m}x{tile_n}_g{groups_n}x{groups_k}_s{stages}_b{min_blocks}"
    axes:
      tile_m: [16, 32, 64, 128, 192]
      groups_n: [1, 2, 3, 4]  # warpgroups side by side along N
      groups_k: [1, 2, 3, 4]  # and along K
      min_blocks: [1, 2]
    derived:
      kernel: "'WgmmaGemm'"
      cluster: 1
      stages_scales: format == 'f8_block128'
      consumers: groups_n * groups_k
      scales_sums: is_f8 or format == 'w4a16_g128' and tile_m <= 32
      registers: >
        tile_m * tile_n // (128 * groups_n) + tile_m // 2 * scales_sums + tile_m // 4 * (format == 'f8_block128')
        + (32 if is_f8 else 64)
      least_patch_bytes: 1280
      patch_bytes: least_patch_bytes
    rules:
      panels: {check: tile_n % (64 * groups_n) == 0, why: each consumer takes whole panels of 64 rows}
      consumers: {check: consumers <= 4, why: a block has at most four consumers}
      few_rows:
        check: is_f8 or tile_m > 32 or tile_n == 64 * groups_n
        why: with up to 32 rows of x, a consumer widens one panel
      range:
        check: format != 'mxfp4' or dtype == 'bf16'
        why: mxfp4's scales go into the weights here, and f16 lacks their range
    rank: 1000 + tile_n - tile_m
    presets:
      minimal: []
      default:
        - stages: =most_stages
          min_blocks: 1
          each:
            - {tile_m: [16, 32, 64], tile_n: 64, groups_n: 1, groups_k: 2, where: is_f8}
            - where: not is_f8
              each:
                - {tile_m: 16, tile_n: 64, groups_n: 1, groups_k: 4}
                - {tile_m: 32, tile_n: 64, groups_n: 1, groups_k: "=3 if format == 'w8a16' else 4"}
                - {tile_m: 64, tile_n: 64, groups_n: 1, groups_k: 2}
                - {tile_m: 64, tile_n: 128, groups_n: 2, groups_k: 2}
                - {tile_m: 128, tile_n: 128, groups_n: 2, groups_k: 1}
                - {tile_m: 192, tile_n: 128, groups_n: 2, groups_k: 1, where: format == 'w8a16'}
            - where: format in ('w4a16_g128', 'mxfp4')
              each:
                - {tile_m: [16, 32], tile_n: 128, groups_n: 2, groups_k: 2}
                - {tile_m: 16, tile_n: 256, groups_n: 4, groups_k: 1}
                - {tile_m: 128, tile_n: 192, groups_n: 3, groups_k: 1}
                - {tile_m: 128, tile_n: 256, groups_n: 2, groups_k: 1}
      all:
        - {stages: =most_stages}
    coefficients:
      {mma_rate: 78 bytes/ns, row_widening: 1.6 ns, mxfp4_row_widening: 2.0 ns, scaling_rate: 53 outputs/ns, widening_latency: 380 ns}
    cost:
      vector_time: tile_m * tile_n / scaling_rate if is_f8 else tile_n * (mxfp4_row_widening if format == 'mxfp4' else row_widening)
      busy_step: max(tile_m * tile_n * x_bytes / mma_rate + vector_time, 0 if is_f8 else widening_latency / groups_k)
      tile_time: split_tile_time

  # The f8 formats with many rows of x.
  scaled_gemm_f8:
    includes: [scaled/kernels/scaled_f8.hpp]
    id: "{dtype}_{format}_{tile_m}x{tile_n}_c{cluster}_s{stages}"
    axes:
      tile_m: [128]
      cluster: [1, 2]
    derived:
      kernel: "'Float8Gemm'"
      consumers: tile_m // 64
      groups_k: 1
      min_blocks: 1
      stages_scales: False
      registers: tile_n // 2 + (64 if tile_n == 256 else 96 if tile_n == 192 else tile_n) + 40
      # Results wait for TMA in boxes of 2 KiB, which get the LDS that the stages leave.
      least_patch_bytes: 2048
      patch_bytes: 2048 * max(1, min(tile_n // 64, (lds_budget - stages * stage_bytes) // (consumers * 8192)))
      fits_boxes: >
        splits == 1 and activation == 0 and epilogue == 'any' and y_stride_1 == 1 and y_alignment >= 8 and n % 8 == 0
        and 0 < y_stride_0 < 2**36 and bias_alignment >= 2
    rules:
      f8: {check: is_f8, why: both operands come from LDS as they are}
    launch:
      by_boxes: fits_boxes
      y_box_lines: 16 if fits_boxes else 0
    rank: 2000 + tile_m + tile_n
    presets:
      minimal: []
      default:
        - {tile_n: [64, 128, 192, 256], cluster: 1, stages: =most_stages}
        - {tile_n: 256, cluster: 2, stages: 3}
      all:
        - {stages: =most_stages}
    coefficients: {f8_rate: 51 outputs/ns, step_overhead: 34 ns, box_rate: 26 outputs/ns, boxed_overhead: 640 ns}
    cost:
      busy_step: tile_m * tile_n / f8_rate + step_overhead
      tile_time: boxed_overhead + outputs / box_rate

# The grouped product on Hopper's TMA and wgmma, for tensors whose rows are whole 16 bytes.
version: 1
uses: [grouped_base.yaml]
families:
  grouped_gemm_wgmma:
    op: grouped_gemm
    with: [gemm]
    requires:
      vectors:
        check: >
          n > 0 and k > 0 and n % 8 == 0 and k % 8 == 0 and groups > 0
          and x_stride_1 == 1 and y_stride_1 == 1 and x_alignment == 8 and y_alignment == 8
        why: it needs a group, and rows of x and y that are contiguous, aligned to 16 bytes and a positive multiple of that long
    launch:
      weights_box_lines: 64 if is_dense else 0
      weights_box_transposed: major == 'k'
  moe_wgmma:
    op: moe
    with: [layer]
    rules:
      gate: {check: tile_n == 128 * consumers, why: each consumer takes 64 columns of the gate and their 64 partners}
    requires:
      vectors:
        check: >
          hidden > 0 and intermediate > 0 and hidden % 8 == 0 and intermediate % 8 == 0 and experts > 0
          and x_stride_1 == 1 and x_alignment == 8
        why: it needs an expert, sizes that are positive multiples of 8, and rows of x that are contiguous and aligned to 16 bytes
      panels:
        check: is_dense or intermediate % 64 == 0
        why: in packed weights the gate's partners must start a panel of 64 rows
    launch:
      gate_up_box_lines: 64 if is_dense else 0
      down_box_lines: 64 if is_dense else 0
      gate_up_box_transposed: major == 'n'
      down_box_transposed: major == 'n'
template: grouped_wgmma.hpp.j2
includes:
  - grouped/kernels/dense_weights.hpp
  - grouped/kernels/expert_layer.hpp
  - grouped/kernels/grouped_wgmma.hpp
  - grouped/kernels/packed_weights.hpp
early_start: true
shard_size: 2
id: "{dtype}_{major}_{tile_m}x{tile_n}x{tile_k}_g{consumers}_s{stages}"

axes:
  tile_m: [32, 64, 96, 128, 160]
  tile_n: [64, 128, 256]
  tile_k: [64, 128]
  consumers: [1, 2]  # warpgroups that multiply
  stages: {min: 2, max: 12}

derived:
  threads: 128 * (consumers + 1)
  stage_bytes: 2 * tile_k * tile_m + ceil_div(weight_bytes, 1024) * 1024
  # The patches of the results, and the barriers and tables.
  other_bytes: 64 * tile_n + 3072
  most_stages: min(12, (target.lds_bytes - other_bytes) // stage_bytes)
  lds_bytes: stages * stage_bytes + other_bytes
  resident_blocks: 1

rules:
  hopper: {check: target.generation == 'hopper', why: wgmma exists only on sm_90a}
  parts: {check: "tile_n in (64 * consumers, 128 * consumers)", why: a consumer takes 64 or 128 of the weights' columns}
  registers: {check: is_dense or tile_m <= 64, why: the widened weights and a K step's own sums must fit in registers}
  lds: {check: stages <= most_stages, why: the stages must fit in LDS}

launch:
  blocks: most_row_tiles * across
  resident_blocks: resident_blocks
  workspace_bytes: max(scratch_bytes, 16)

rank: 2000 - abs(tile_m - 128) - abs(tile_n - 256)

presets:
  minimal: []
  default:
    - stages: =most_stages
      each:
        - {tile_m: 160, tile_n: 256, tile_k: 64, consumers: 2}
        - {tile_m: 64, tile_n: 256, tile_k: 128, consumers: 2, where: not is_dense}
        - where: op == 'grouped_gemm'
          each:
            - {tile_m: 32, tile_n: 64, tile_k: 128, consumers: 1, where: is_dense}
            - {tile_m: 64, tile_n: 128, tile_k: 64, consumers: 1}
            - {tile_m: 160, tile_n: 128, tile_k: 64, consumers: 2}
            - {tile_m: 32, tile_n: 128, tile_k: 128, consumers: 2, where: not is_dense}
        - where: op == 'moe'
          each:
            - {tile_m: 32, tile_n: 128, tile_k: 128, consumers: 1}
            - {tile_m: 64, tile_n: 256, tile_k: 64, consumers: 2}
  all:
    - {stages: [3, 4, 6, 8]}

# Fitted on an H200. A consumer widens packed weights and multiplies them in turn.
coefficients:
  {mma_rate: 2900 products/ns, narrowest_at_rate: 64 rows, unit_load_rate: 75 bytes/ns, step_overhead: 50 ns,
   widen_rate: 28 weights/ns, store_rate: 30 outputs/ns, tile_start: 300 ns}
cost:
  mma_time: max(tile_rows + 8, narrowest_at_rate if is_dense else 16) * tile_n * tile_k / mma_rate
  widen_time: 0 if is_dense else tile_n * tile_k / (consumers * widen_rate)
  load_time: (weight_bytes + 2 * tile_rows * tile_k) / unit_load_rate
  k_step_time: step_overhead + max(mma_time + widen_time, load_time)
  tile_overhead: tile_start + tile_rows * tile_n / store_rate

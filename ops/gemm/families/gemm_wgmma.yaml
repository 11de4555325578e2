# GEMM on Hopper's TMA and wgmma. An operand that TMA cannot address is repacked first.
version: 1
family: gemm_wgmma
uses: [matmul.yaml, gemm_base.yaml]
with: [split_k, hopper, operand_forms]
template: gemm_wgmma.hpp.j2
early_start: true
takes_epilogues: true
includes: [tilewright/device/pipeline/gemm_hopper.hpp]
id: "{dtype}_{layout}_{tile_m}x{tile_n}x{tile_k}_g{consumers}_c{cluster_m}x{cluster_n}_s{stages}_b{min_blocks}"

axes:
  tile_m: &tiles [64, 128, 192, 256]
  tile_n: *tiles
  tile_k: [32, 64, 128]
  consumers: [1, 2, 3]  # warpgroups that multiply
  cluster_m: [1, 2]
  cluster_n: [1, 2]
  stages: {min: 2, max: 12}
  min_blocks: [1, 2]

derived:
  # The kernel writes along rows, so a column-major C swaps the operands.
  rows: tile_m if c_along_n else tile_n
  columns: tile_n if c_along_n else tile_m
  cluster: cluster_m * cluster_n
  # wgmma transposes only 16-bit types. The others are transposed when they are repacked.
  a_k_major: a_along_k or element_bytes != 2
  b_k_major: b_along_k or element_bytes != 2

  a_addressable: a_k_major == a_along_k and a_alignment >= full_vector and 0 <= a_batch_stride < 2**36 and a_pitch < 2**36
  b_addressable: b_k_major == b_along_k and b_alignment >= full_vector and 0 <= b_batch_stride < 2**36 and b_pitch < 2**36
  block_tiles: ceil_div(m, tile_m * cluster_m) * ceil_div(n, tile_n * cluster_n) * batch * cluster
  can_repack: True
  repack_a: 0 if a_addressable else 1 if a_k_major else 2
  repack_b: 0 if b_addressable else 1 if b_k_major else 2

rules:
  whole_k:
    check: tile_k * element_bytes == 128
    why: a K tile is one 128-byte line of the swizzle
  cluster:
    check: cluster <= 2
    why: larger clusters leave compute units idle

requires:
  sizes:
    check: 0 < k < 2**31 - 512 and m < 2**31 - 512 and n < 2**31 - 512
    why: K must be at least 1, and TMA's coordinates must stay under 2^31

launch:
  box_lines_a: 64 // cluster_n if not a_k_major else tile_m // cluster_n if cluster_n > 1 else min(tile_m, m)
  box_lines_b: 64 // cluster_m if not b_k_major else tile_n // cluster_m if cluster_m > 1 else min(tile_n, n)

# Ahead of every mma.sync instance; the tile nearest to 128 x 128 first.
rank: 100000 - abs(tile_m - 128) - abs(tile_n - 128) - cluster + (epilogue != 'any') * 100

presets:
  minimal: []
  default:
    - tile_k: =128 // element_bytes
      cluster_m: 1
      cluster_n: 1
      min_blocks: 1
      stages: =most_stages
      each:
        - {tile_m: 64, tile_n: 64, consumers: 1, min_blocks: [1, 2]}
        - {tile_m: 64, tile_n: [128, 256], consumers: "=min(2, rows // 64)"}
        - {tile_m: [128, 256], tile_n: 64, consumers: "=min(2, rows // 64)"}
        - {tile_m: 64, tile_n: 128, consumers: 1, min_blocks: 2, where: c_along_n}
        - {tile_m: 128, tile_n: 64, consumers: 1, min_blocks: 2, where: not c_along_n}
        - {tile_m: 128, tile_n: 128, consumers: 2}
        - {tile_m: 128, tile_n: [192, 256], consumers: "=3 if rows == 192 else 2", cluster_m: [1, 2]}
        - {tile_m: [192, 256], tile_n: 128, consumers: "=3 if rows == 192 else 2", cluster_n: [1, 2]}
  all:
    - {stages: [3, 4, 6, 8]}
    - {tile_m: [64, 128], tile_n: [64, 128], cluster_m: 1, cluster_n: 1, stages: 4, write: atomic}

coefficients:
  {kernel_launch: 1500 ns, tile_overhead: 200 ns, store_rate: 25 outputs/ns, least_k_step: 95 ns, load_latency: 750 ns,
   mma_rate: 55 outputs/ns, f8_rate: 53 outputs/ns, crowded_f8_rate: 50 outputs/ns, crowded_from: 128 registers}
cost:
  loaded_bytes: >
    (m * 1.0 * ceil_div(n, tile_n * cluster_n) + n * 1.0 * ceil_div(m, tile_m * cluster_m)) * k * batch * element_bytes
  # The tensor cores, or what one compute unit can take in. Accumulating f8 in f32 needs registers.
  k_step_work: >
    max(tile_m * tile_n / (mma_rate if dtype not in ('f8', 'bf8') else f8_rate if accumulator_registers < crowded_from else crowded_f8_rate),
        min(tile_m, m) + min(tile_n, n))
  k_step_latency: max(least_k_step, load_latency / stages)
  tile_time: tile_m * tile_n / store_rate + tile_overhead
  launch_time: kernel_launch

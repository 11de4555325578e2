# Composable Kernel's DeviceGemmMultipleD_Xdl_CShuffle.
version: 1
family: ck_gemm_multiple_d
op: gemm
uses: [ck_xdl.yaml, ck_multiple_d.yaml]
replaces: [rules.compute_types]

axes:
  layout: [rcr, rrr, ccr, crr]
  pipeline: [v1, v2]

derived:
  a_along_k: layout[0] == 'r'
  b_along_k: layout[1] == 'c'
  kernels: 2
  compile_seconds: >
    3 + d_count + unrolled * (stages + d_count / 2) / 15
    + large_tile_seconds

rules:
  compute_types:
    check: compute_a == compute_b and compute_a != 'tf32'
    why: this GEMM computes A and B in one type, which is not tf32

presets:
  minimal:
    - {tile_m: 64, tile_n: 64, tile_k: =512 // a_bits, pipeline: v1, padding: mnk, vec_a: 1, vec_b: 1, vec_c: 1}
  default:
    - tile_k: =512 // a_bits
      pipeline: v1
      each:
        - {tile_m: 256, tile_n: 128}
        - {tile_m: 128, tile_n: [64, 128, 256]}
        - {tile_m: 64, tile_n: [32, 64, 128]}
        - {tile_m: 32, tile_n: 64}

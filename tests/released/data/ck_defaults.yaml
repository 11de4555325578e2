version: 1
name: ck_defaults
targets: [gfx908, gfx90a, gfx942]
instances:
  - family: ck_gemm_v3
  - family: ck_gemm_v3_b_scale
  - family: ck_gemm_multiple_d
  - family: ck_conv_fwd

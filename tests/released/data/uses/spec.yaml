# Families as a user makes them: a built-in file under another name, which still uses its parts.
version: 1
name: mine
targets: [gfx942, gfx1100, sm_90a]
families:
  - my_gemm_mma.yaml
  - my_gemm_simt.yaml
  - my_gemm_wgmma.yaml
  - my_conv_fwd_mma.yaml
  - my_conv_fwd_direct.yaml
  - my_conv_fwd_depthwise.yaml
  - my_conv_fwd_strips.yaml
  - my_conv_fwd_tma.yaml
  - my_conv_bwd_data_simt.yaml
  - my_conv_bwd_weight_wgmma.yaml
  - my_reduce.yaml
instances:
  - family: my_gemm_mma
  - family: my_gemm_simt
  - family: my_gemm_wgmma
  - family: my_conv_fwd_mma
  - family: my_conv_fwd_direct
  - family: my_conv_fwd_depthwise
  - family: my_conv_fwd_strips
  - family: my_conv_fwd_tma
  - family: my_conv_bwd_data_simt
  - family: my_conv_bwd_weight_wgmma
  - family: my_reduce

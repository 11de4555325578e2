# Every family's default preset, in every type and layout, on every target.
version: 1
name: defaults
targets: [gfx908, gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1101, gfx1102, gfx1150, gfx1151, gfx1200, gfx1201, sm_80, sm_90a, sm_86, sm_87, sm_89, sm_100, sm_103, sm_110, sm_120, sm_121, emu-gfx942]
instances:
  - op: gemm
  - op: reduce
  - op: conv_fwd
  - op: conv_bwd_data
  - op: conv_bwd_weight
  - family: gemm_simt
  - family: conv_fwd_simt
  - family: conv_bwd_data_simt
  - family: conv_bwd_weight_simt

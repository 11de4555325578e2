version: 1
name: own_target
targets: [gfx1152, gfx1103]
target_files: [targets.yaml]
instances:
  - {op: gemm, dtype: [f16, f32]}
  - {op: reduce, dtype: f16}
  - {op: conv_fwd, dtype: f16}

version: 1
name: fresh_kernels
targets: [native]
families: [family.yaml]
instances:
  - op: fresh
    dtype: [f16, f32]

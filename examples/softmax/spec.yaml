version: 1
name: softmax_kernels
targets: [native]
ops: [.]
instances:
  - op: softmax
    dtype: [f16, f32]

version: 1
name: softmax_kernels
targets: [native]
families: [softmax.yaml]
instances:
  - op: softmax
    dtype: [f16, f32]

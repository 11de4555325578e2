version: 1
name: swiglu_kernels
targets: [native]
families: [swiglu.yaml]
instances:
  - op: swiglu
    dtype: [f16, bf16]

version: 1
name: swiglu_kernels
targets: [native]
ops: [.]
instances:
  - op: swiglu
    dtype: [f16, bf16]

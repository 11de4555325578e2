version: 1
name: my_op_kernels
targets: [native]
ops: [.]
instances:
  - op: my_op
    dtype: [f16, f32]

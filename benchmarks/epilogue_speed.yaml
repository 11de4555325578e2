# The default preset, plain and with a residual and a clamp.
version: 1
name: epilogue_speed
targets: [native]
epilogues:
  add_clamp:
    inputs: {residual: matrix, limit: scalar}
    result: min(max(x + residual, 0.0), limit)
instances:
  - {op: gemm, dtype: f16, layout: rcr, epilogue: [any, add_clamp]}

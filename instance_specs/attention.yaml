# Fused attention for the common head sizes.
version: 1
name: attention
targets: [native]
instances:
  - {op: attention, dtype: [f16, bf16], head_dim: [64, 128]}

version: 1
name: default_attention
targets: [gfx942]
instances:
  - {op: attention, dtype: [f16, bf16], head_dim: [64, 128, 256]}

version: 1
name: decode_speed
targets: [native]
instances:
  - {op: attention, dtype: bf16, head_dim: [64, 128, 256, 576]}
  - {op: attention_paged, dtype: bf16, head_dim: [64, 128, 256, 576]}

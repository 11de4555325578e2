version: 1
name: attention_backward_speed
targets: [native]
instances:
  - {op: attention, dtype: bf16, preset: minimal}
  - {op: attention_bwd, dtype: bf16}

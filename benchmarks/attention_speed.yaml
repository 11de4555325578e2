version: 1
name: attention_speed
targets: [native]
instances:
  - {op: attention, dtype: bf16}

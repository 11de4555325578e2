# What norm_speed.py times.
version: 1
name: norm_speed
targets: [native]
instances:
  - {op: rms_norm, dtype: bf16}
  - {op: layer_norm, dtype: bf16}
  - {op: softmax, dtype: bf16}
  - {op: rms_norm_bwd, dtype: bf16}
  - {op: layer_norm_bwd, dtype: bf16}

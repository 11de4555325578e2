# The op fresh, and one way to compute it. It starts as y = scale * x + bias.
version: 1
family: fresh
op: fresh
template: fresh.hpp.j2
reference: reference.py:reference
id: "{dtype}_t{threads}_i{items}"

# A new name in an input's shape is a size. Tensors are contiguous unless they say `strided: true`.
arguments:
  x: {input: [rows, columns]}
  bias: {input: [columns]}
  scale: {scalar: f32, default: 1}
  y: {output: [rows, columns]}

# Each combination that passes the rules is an instance.
axes:
  dtype: [f16, bf16, f32]
  threads: [32, 64, 256]
  items: [1, 4]

rules:
  whole_waves:
    check: threads % target.wave_size == 0
    why: a block is made of whole waves

launch:
  threads: threads
  lds_bytes: 0
  blocks: ceil_div(rows * columns, threads * items)

# `check` runs these, and sizes of its own.
cases:
  - {rows: 7, columns: 300, scale: 2.5}

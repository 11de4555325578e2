# What my_op computes. It starts as y = scale * x + bias.
version: 1
ops:
  my_op:
    # A new name in an input's shape is a size. Tensors are contiguous unless they say `strided: true`.
    arguments:
      x: {input: [rows, columns]}
      bias: {input: [columns]}
      scale: {scalar: f32, default: 1}
      y: {output: [rows, columns]}
    flops: 2 * rows * columns
    reference: reference.py:reference
    # `check` runs these, and sizes of its own.
    cases:
      - {rows: 7, columns: 300, scale: 2.5}

# y = softmax(scale * x) along each row. A spec's own op comes before a built-in one of its name.
version: 1
ops:
  softmax:
    arguments:
      x: {input: [rows, columns], strided: true}
      scale: {scalar: f32, default: 1}
      y: {output: [rows, columns]}
    reference: reference.py:softmax
    cases:
      - {rows: 9, columns: 520, scale: 128}  # exp overflows unless the row's maximum is taken off
      - {rows: 2, columns: 20000}

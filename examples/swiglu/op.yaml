# y = silu(x @ gate.T) * (x @ up.T)
version: 1
ops:
  swiglu:
    arguments:
      x: {input: [m, k]}
      gate: {input: [n, k]}
      up: {input: [n, k]}
      y: {output: [m, n]}
    flops: 4 * m * n * k
    reference: reference.py:swiglu
    tolerance: 0.0005  # matrix units truncate as they add, and silu magnifies what they lose
    cases:
      - {m: 136, n: 72, k: 200}
      - {m: 3, n: 5, k: 0}

# Two stages with a workspace between them, two outputs, and a length that a scalar decides.
version: 1
family: moments
op: moments
template: moments.hpp.j2
reference: references.py:moments
id: "{dtype}_p{parts}"
arguments:
  total: {output: []}
  x: {input: [n]}
  powers: {scalar: i64}
  shift: {scalar: f64, default: 0.25}
  out: {output: [powers + 1], dtype: f64}
axes:
  dtype: [f16]
  out_dtype: {values: [f32, f64], default: f32}
  parts: [2, 3]
requires:
  few_powers: {check: powers <= 4, why: each thread keeps five sums}
  small_shift: {check: abs(shift) < 1.5, why: large shifts cancel}
launch:
  threads: 64
  lds_bytes: 0
  stages: 2
  blocks: parts if stage == 0 else 1
  workspace_bytes: parts * 64 * (powers + 1) * 8
  cost: abs(parts - powers)
cases:
  - {n: 700, powers: 3, shift: -1}
  - {n: 0, powers: 2}

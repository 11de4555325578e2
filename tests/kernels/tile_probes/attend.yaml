# Causal attention with an online softmax, as a user of the tile library would write it.
version: 1
family: attend
op: attend
uses: [atoms.yaml]
template: attend.hpp.j2
reference: reference.py:attend
tolerance: 0.01  # the weights are rounded to 16 bits
id: "{dtype}_{atom}_{size}_h{head}_s{stages}"
arguments:
  q: {input: [queries, width], values: [-2, 2]}
  k: {input: [keys, width], values: [-2, 2]}
  v: {input: [keys, width], values: [0, 2]}
  o: {output: [queries, width]}
  totals: {output: [queries], dtype: f32}
axes:
  dtype: [f16, bf16]
  head: [64, 128]
  stages: [2, 3]
derived:
  step_keys: 64 if target.wave_size == 32 else 32
  lds_bytes: max(stages * step_keys * (4 * head + (0 if atom == "warpgroup" else 16)), 8 * wave_rows * head)
requires:
  head: {check: width <= head, why: a head must fit in one tile}
launch:
  lds_bytes: lds_bytes
  blocks: ceil_div(queries, 4 * wave_rows)
cases:
  - {queries: 136, keys: 200, width: 64}

# Indices within a range, a tensor that is updated in place, and two scalars that share no word.
version: 1
family: gather_add
op: gather_add
template: gather.hpp.j2
reference: references.py:gather_add
id: "{dtype}_{flaw}"
arguments:
  table: {input: [entries, width]}
  index: {input: [count], dtype: i32, values: [0, entries - 1]}
  y: {update: [count, width], strided: true}
  alpha: {scalar: f32, default: 0.5}
  beta: {scalar: f32, default: 3}
  seen: {output: [count], dtype: i64}
axes:
  dtype: [f32]
  flaw: [none, last_column, strides, overrun, input, index, slightly]
launch:
  threads: 64
  lds_bytes: 0
  blocks: count
  cost: 1 if flaw == 'none' else 0

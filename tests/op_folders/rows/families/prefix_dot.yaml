version: 1
family: prefix_dot
op: prefix_dot
id: "{dtype}"
template: prefix_dot.hpp.j2
includes: [rows/kernels/workspace.hpp]
axes:
  dtype: [f16, f32]
rules:
  eight_bit_floats: {check: target.fp8 != 'none', why: the codes are f8}
derived:
  splits: requested_splits if requested_splits > 0 else max(1, columns // 256)
launch:
  threads: 64
  lds_bytes: 0
  splits: splits
  span: ceil_div(columns, splits)
  blocks: ceil_div(outer * rows * splits, 64)
  workspace_bytes: 4 * (columns + outer * rows * splits)
helpers:
  widen: {family: prefix_dot_pass, values: {dtype: dtype, part: "'widen'"}}
  finish: {family: prefix_dot_pass, values: {dtype: dtype, part: "'finish'"}}

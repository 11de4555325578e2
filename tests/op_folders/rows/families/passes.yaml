version: 1
family: prefix_dot_pass
op: prefix_dot
helper: true
id: "{dtype}_{part}"
template: passes.hpp.j2
includes: [rows/kernels/workspace.hpp]
axes:
  dtype: [f16, f32]
  part: [widen, finish]
requires:
  has_splits: {check: splits > 0, why: a helper reads what the instance chose}
launch:
  threads: 64
  lds_bytes: 0
  blocks: ceil_div(columns if part == 'widen' else outer * rows, 64)

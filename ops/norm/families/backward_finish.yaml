# The second pass of the backward families, which adds the splits' parts of dweight and dbias.
version: 1
family: "{op}_finish"
op: [rms_norm_bwd, layer_norm_bwd]
helper: true
template: backward_finish.hpp.j2
includes: [norm/kernels/norm_backward.hpp]
early_start: true
id: "{dtype}"
axes:
  dtype: [f16, bf16, f32]
derived:
  kind: "'layer_norm' if op == 'layer_norm_bwd' else 'rms_norm'"
  threads: 256
  fours: ceil_div(columns, 4) * (2 if op == 'layer_norm_bwd' else 1)
requires:
  split: {check: splits > 1, why: a single split writes the sums itself}
launch:
  threads: threads
  lds_bytes: 16 * threads
  blocks: min(2**21, ceil_div(fours * finish_lanes, threads))

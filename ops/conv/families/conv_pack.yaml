# Copies a tensor into the workspace, channels last and in whole vectors. Every direction uses it.
version: 1
family: conv_pack
op: conv_fwd
helper: true
template: conv_pack.hpp.j2
early_start: true
includes: [conv/kernels/conv_helpers.hpp]
id: "e{element_bytes}_v{vec}"
axes:
  element_bytes: [1, 2, 4]
  vec: [2, 4, 8, 16]
derived:
  threads: 256
launch:
  threads: threads
  lds_bytes: 0

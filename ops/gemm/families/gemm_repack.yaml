# Copies an operand into aligned lines in the workspace.
version: 1
family: gemm_repack
op: gemm
helper: true
template: gemm_repack.hpp.j2
early_start: true
includes: [gemm/kernels/repack.hpp]
id: "e{element_bytes}"
axes:
  element_bytes: [1, 2, 4, 8]
derived:
  threads: 256
launch:
  threads: threads
  lds_bytes: 0

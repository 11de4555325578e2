# The second pass of split-K, and the first of an atomic add.
version: 1
family: gemm_finish
op: gemm
helper: true
template: gemm_finish.hpp.j2
early_start: true
takes_epilogues: true
includes: [gemm/kernels/gemm_finish.hpp]
id: "{dtype}_to_{out_dtype}_v{vec}"
axes:
  dtype: [f16, bf16, f32, tf32, f64, f8, bf8, i8]
  out_dtype: [f16, bf16, f32, f64, i32, f8, bf8, i8]
  epilogue: {values: [any], default: any}
  vec: [1, 2, 4]
derived:
  threads: 128
requires:
  vector:
    check: c_alignment % vec == 0 and c_length % vec == 0
    why: C's contiguous length, its other strides and its address must be multiples of vec
launch:
  threads: threads
  lds_bytes: 0
  blocks: ceil_div(m * n * batch, threads * vec)

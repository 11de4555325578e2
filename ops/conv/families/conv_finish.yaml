# Adds up a convolution's splits. Backward data finishes as the forward pass does.
version: 1
family: conv_finish
op: conv_fwd
helper: true
template: conv_finish.hpp.j2
early_start: true
takes_epilogues: true
includes: [conv/kernels/conv_helpers.hpp]
id: "{direction}_{dtype}_to_{out_dtype}_v{vec}"
axes:
  direction: [forward, backward_weight]
  dtype: [f16, bf16, f32, tf32, i8]
  out_dtype: [f16, bf16, f32, i32, f8, bf8, i8]
  epilogue: {values: [any], default: any}
  vec: [1, 4]
derived:
  threads: 256
launch:
  threads: threads
  lds_bytes: threads * vec * (8 if dtype == 'i8' else 4)
  vector: vec

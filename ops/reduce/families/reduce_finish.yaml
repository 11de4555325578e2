# The second pass of a multi-block reduction, and the first of an atomic one.
version: 1
family: reduce_finish
uses: [reduce_common.yaml]
helper: true
template: reduce_finish.hpp.j2
early_start: true
id: "{dtype}_{reduction}_to_{out_dtype}"
axes:
  out_dtype: [f16, bf16, f32, f64, i8, i32, i64]
derived:
  threads: 256
  lds_bytes: threads * state_bytes
launch:
  threads: threads
  lds_bytes: lds_bytes

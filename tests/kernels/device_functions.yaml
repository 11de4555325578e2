# One wave applies shuffle_xor and narrow to the test's own values, as a user's kernel would.
version: 1
family: device_functions
op: device_functions
template: device_functions.hpp.j2
id: "{dtype}"
arguments:
  x: {input: [count]}
  whole: {input: [count], dtype: i64}
  shuffled: {output: [count, 6], dtype: f64}
  narrowed: {output: [count, 3, 7], dtype: i64}
axes:
  dtype: [f32, f64]
launch:
  threads: 64
  lds_bytes: 0
  blocks: count // 64

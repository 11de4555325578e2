version: 1
family: doubling
op: doubling
id: "{dtype}_{threads}"
template: doubling.hpp.j2
includes: [doubling/kernels/arguments.hpp]
axes:
  dtype: [f32]
  threads: [64, 128]
requires:
  launches: {check: launches >= 1, why: it doubles at least once}
launch:
  threads: threads
  lds_bytes: 0
  blocks: ceil_div(elements, threads)
  cost: launches * ceil_div(elements, threads)

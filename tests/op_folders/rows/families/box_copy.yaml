version: 1
family: box_copy
op: box_copy
id: "{dtype}"
template: box_copy.hpp.j2
includes: [tilewright/device/arch/hopper.hpp]
axes:
  dtype: [f16]
rules:
  tma: {check: target.generation == 'hopper', why: only Hopper has TMA}
launch:
  threads: 64
  lds_bytes: 4096
  x_box_lines: 16
  blocks: batch * ceil_div(rows, 16) * ceil_div(columns, 64)

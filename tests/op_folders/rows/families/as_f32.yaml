version: 1
family: as_f32
op: as_f32
id: "{dtype}_{format}"
template: as_f32.hpp.j2
axes:
  dtype: [f32]
  format: [bytes, plain]
launch: {threads: 64, lds_bytes: 0, blocks: "ceil_div(count, 64)"}

version: 1
family: decode
op: decode
id: "{dtype}"
template: decode.hpp.j2
axes:
  dtype: [f8]
launch: {threads: 64, lds_bytes: 0, blocks: "ceil_div(count, 64)", resident_blocks: 3}

# One way to compute my_op.
version: 1
family: my_op
op: my_op
template: my_op.hpp.j2
id: "{dtype}_t{threads}_i{items}"

# Each combination that passes the rules is an instance.
axes:
  dtype: [f16, bf16, f32]
  threads: [32, 64, 256]
  items: [1, 4]

rules:
  whole_waves:
    check: threads % target.wave_size == 0
    why: a block is made of whole waves

launch:
  threads: threads
  lds_bytes: 0
  blocks: ceil_div(rows * columns, threads * items)

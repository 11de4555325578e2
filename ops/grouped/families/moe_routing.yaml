# The expert layer's sort, before its products, and its weighted sum, after them.
version: 1
family: moe_routing
op: moe
helper: true
template: moe_routing.hpp.j2
includes: [grouped/kernels/routing.hpp]
early_start: true
id: "{dtype}_{step}"
axes:
  dtype: [f16, bf16]
  step: [count, place, combine]
derived:
  threads: 128
  sort_blocks: chunks * ceil_div(experts + 1, threads)
launch:
  threads: threads
  lds_bytes: 0 if step == 'combine' else 8 * threads
  blocks: >
    min(ceil_div(tokens * ceil_div(hidden, 8), threads), 2**20) if step == 'combine'
    else 0 if step == 'count' and chunks == 1 else sort_blocks

# Merges the pieces of the contexts that attention_split.yaml's families have split.
version: 1
family: "{op}_finish"
op: [attention, attention_paged]
helper: true
template: attention_split_finish.hpp.j2
includes: [attention/kernels/split_finish.hpp]
early_start: true
id: "{dtype}"

axes:
  dtype: [f16, bf16]

derived:
  threads: 128
  merges: min(batch * kv_heads, shares) * ceil_div(heads // kv_heads * seq_q, tile_rows)
  # Four lanes for each four columns, as far as the device has room.
  blocks_per_merge: min(ceil_div(tile_rows * dim_v, threads), ceil_div(8 * target.compute_units, merges))

requires:
  split: {check: shares > 0, why: no context was split}

launch:
  threads: threads
  lds_bytes: 0
  blocks: merges * blocks_per_merge

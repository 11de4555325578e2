# What the families of `attention` share. Each adds the axes tile_q and tile_k.
version: 1
op: attention

axes:
  dtype: [f16, bf16]
  head_dim: [64, 128, 192, 256]
  # With 96, an instance for 128 leaves out a quarter of its products.
  used_dim: {values: [64, 96, 128, 192, 256], default: =head_dim}

derived:
  value_dim: 128 if head_dim == 192 else head_dim
  used_value_dim: min(used_dim, value_dim)

  query_tiles: seq_q // tile_q + starts + 1 if has_starts_q == 1 else ceil_div(seq_q, tile_q)
  tiles: batch * heads * query_tiles
  # Of a typical sequence.
  sequences: max(starts - 1, 1) if has_starts_q == 1 else 1
  queries: (seq_q // sequences + max_q) // 2 if max_q > 0 else seq_q // sequences
  keys: (seq_k // sequences + max_k) // 2 if max_k > 0 else seq_k // sequences
  longest_steps: ceil_div(keys if window == 0 else min(keys, window + tile_q - 1), tile_k)
  mean_steps: >
    longest_steps * 1.0 if causal == 0
    else min(longest_steps * 1.0, (keys - (min(queries, keys) - tile_q) / 2) / tile_k + 0.25)
  # A causal mask makes tiles unequal, so the long ones of as many heads as stay in cache go first.
  cached_heads: 2**24 // max(2 * seq_k * (dim_qk + dim_v), 1) * (heads // kv_heads)

rules:
  used_dim:
    check: used_dim == head_dim or head_dim == 128 and used_dim == 96
    why: used_dim is head_dim, or 96 in place of 128

requires:
  head_dim:
    check: dim_qk <= used_dim and dim_v <= used_value_dim
    why: the head sizes of q, k and v must not pass the instance's head_dim or used_dim; 192 takes values of 128
  last_axis:
    check: q_stride_3 == 1 and k_stride_3 == 1 and v_stride_3 == 1 and o_stride_3 == 1
    why: the last axis of q, k, v and o must be contiguous
  lengths:
    check: max(seq_q, seq_k, starts) < 2**29 and tiles < 2**31
    why: the lengths of q and k must be under 2^29, and there must be under 2^31 tiles of queries

launch:
  threads: threads
  lds_bytes: lds_bytes

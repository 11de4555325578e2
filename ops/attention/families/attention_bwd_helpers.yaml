# The kernels that run before and after an instance of `attention_bwd`.
version: 1
op: attention_bwd
helper: true
template: attention_bwd_helpers.hpp.j2
includes: [attention/kernels/backward_helpers.hpp]
early_start: true
id: "{dtype}"

axes:
  dtype: [f16, bf16]

derived:
  instruction: target.large_instruction[dtype]
  threads: 4 * target.wave_size

rules:
  matrix_unit:
    check: instruction != 'none'
    why: attention needs matrix instructions, and the target has none for this type

launch:
  threads: threads
  lds_bytes: 0

families:
  attention_bwd_prepare:
    launch:
      blocks: max(ceil_div(8 * batch * heads * seq_q, threads), 1)

  attention_bwd_finish:
    derived:
      tile: 4 * (16 if instruction == 'none' else dimension(instruction, 0))
      query_slots: seq_q // tile + starts + 1 if has_starts_q == 1 else ceil_div(seq_q, tile)
      key_tile: 8 if splits > 1 else tile
      key_slots: seq_k // key_tile + starts + 1 if has_starts_q == 1 else ceil_div(seq_k, key_tile)
      for_keys: splits > 1 or has_starts_q == 1 or seq_q == 0 or window > 0 and seq_k - seq_q >= window
      for_queries: summed_dim > 0 or seq_k == 0 or causal != 0 and seq_q > seq_k
    launch:
      blocks: >
        batch * (heads * query_slots + kv_heads * key_slots) if for_keys
        else batch * heads * query_slots if for_queries else 0

# Attention on Hopper's TMA and wgmma.
version: 1
family: attention_wgmma
uses: [attention_forward.yaml]
template: attention_wgmma.hpp.j2
early_start: true
includes: [attention/kernels/hopper_forward.hpp]
id: "{dtype}_d{head_dim}_{tile_q}x{tile_k}_{q_in}_s{stages}"
shard_size: 4

axes:
  tile_q: [128, 192]
  tile_k: [64, 80, 96, 112, 128, 160, 192]
  q_in: [registers, lds]
  stages: [2, 3]

derived:
  consumers: tile_q // 64
  threads: 128 * (consumers + 1)
  # Two consumers of a small head leave the matrix units so much time that turns only delay them.
  takes_turns: consumers == 3 or head_dim > 64

  producer_registers: 40 if consumers == 2 else 32
  consumer_registers: 232 if consumers == 2 else 160
  registers: (2 * used_value_dim + 3 * tile_k + (used_dim if q_in == 'registers' else 0)) // 4 + 32

  query_bytes: 2 * tile_q * head_dim
  # The stages, a patch of the output for each wave, and the barriers.
  other_bytes: 2 * stages * tile_k * (head_dim + value_dim) + 8192 * consumers + 1024
  query_stages: 2 if other_bytes + 2 * query_bytes <= target.lds_bytes else 1
  lds_bytes: other_bytes + query_stages * query_bytes

  # Two rounds of tiles whose lengths fall even out by themselves. More need the counter.
  is_uneven: has_starts_q == 1 or causal != 0 and longest_steps > 1.1 * mean_steps + 1
  is_counted: is_uneven and tiles > 2 * target.compute_units

# Fitted on an H200.
coefficients:
  product_rate: 9000 operations/ns
  softmax_latency: 2.4 ns/key
  mask_latency: 3 ns/key
  step_latency: 400 ns
  output_rate: 10 elements/ns

cost:
  product_time: 2 * tile_q * tile_k * (used_dim + used_value_dim) / product_rate
  step_time: product_time + softmax_latency * tile_k + step_latency
  masked_steps: >
    min(keys % tile_k, 1) if causal == 0 else ceil_div(tile_q, tile_k) * (1 if window == 0 else 2)
  tile_time: >
    mean_steps * step_time + masked_steps * mask_latency * tile_k + tile_q * used_value_dim / output_rate
  rounds: tiles / target.compute_units if is_uneven else ceil_div(tiles, target.compute_units)
  total: max(rounds * tile_time, longest_steps * step_time)

rules:
  hopper:
    check: target.generation == 'hopper'
    why: wgmma exists only on sm_90a
  registers:
    check: registers <= consumer_registers
    why: the output, the scores, the weights and the queries must fit in a consumer's registers
  lds:
    check: lds_bytes <= target.lds_bytes
    why: the queries and the stages must fit in LDS

requires:
  bias:
    check: has_bias + has_bias_f32 == 0
    why: a bias needs a general instance of attention_mma
  some_keys:
    check: seq_k > 0
    why: TMA needs k to hold a key
  aligned_output:
    check: o_alignment >= 8
    why: the rows of o must be aligned to 16 bytes

launch:
  blocks: tiles
  resident_blocks: 1
  counts_tiles: 1 if is_counted else 0
  workspace_bytes: 4 if is_counted else 0
  section_heads: >
    1 if causal == 0 else min(batch * heads, max(cached_heads, 1)) if is_counted or not is_uneven
    else batch * heads
  q_box_lines: tile_q
  k_box_lines: tile_k
  v_box_lines: tile_k

helpers:
  counter:
    family: attention_counter_for_wgmma
    values: {dtype: dtype}

rank: 1

presets:
  minimal: []
  default:
    - {where: head_dim == 64, tile_q: 192, tile_k: 128, q_in: lds, stages: 3}
    - {where: head_dim == 64, tile_q: 128, tile_k: [80, 128], q_in: registers, stages: 3}
    - {where: head_dim == 128, used_dim: 96, tile_q: 192, tile_k: 96, q_in: lds, stages: 2}
    - {where: head_dim == 128, tile_q: 128, tile_k: 128, q_in: registers, stages: 2}
    - {where: head_dim == 192, tile_q: 128, tile_k: 128, q_in: lds, stages: 2}
    - {where: head_dim == 256, tile_q: 128, tile_k: 64, q_in: lds, stages: 2}
  all:
    - {used_dim: [64, 96, 128, 192, 256]}

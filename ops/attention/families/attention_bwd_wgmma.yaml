# Attention's gradients on Hopper's TMA and wgmma.
version: 1
family: attention_bwd_wgmma
uses: [attention_backward.yaml]
template: attention_bwd_wgmma.hpp.j2
includes: [attention/kernels/hopper_backward.hpp]
early_start: true
id: "{dtype}_d{head_dim}_{tile}x{step}_s{stages}_{write}"
shard_size: 3
rank: 1

axes:
  tile: [128]
  step: [48, 64, 128]
  stages: [2, 3, 4]
  # A smaller head leaves out a quarter of the products.
  used_dim: {values: [48, 64, 96, 128, 192, 256], default: =head_dim}

derived:
  threads: 384
  used_value_dim: min(used_dim, value_dim)
  box_lines: gcd(tile, step)

  sum_registers: 192  # what a consumer can spare for its sums and its scores
  key_parts: 1 if (used_dim + used_value_dim) // 2 + step <= sum_registers else 2

  row_bytes: 2 * tile * (head_dim + value_dim)
  stage_bytes: step * (2 * (head_dim + value_dim) + 8)
  atomic_bytes: 4 * tile * step if atomic else 0
  other_bytes: ceil_div(stages * stage_bytes + atomic_bytes + 512, 1024) * 1024  # and the barriers
  row_stages: 2 if other_bytes + 2 * row_bytes <= target.lds_bytes else 1
  lds_bytes: other_bytes + row_stages * row_bytes

rules:
  hopper:
    check: target.generation == 'hopper'
    why: wgmma exists only on sm_90a
  used_dim:
    check: used_dim == head_dim or head_dim <= 128 and 4 * used_dim == 3 * head_dim
    why: used_dim is head_dim, or up to 128 three quarters of it
  shares:
    check: not atomic or head_dim <= 128 and step * head_dim == 2 * 64 * 64
    why: with atomics, a step's dq is a square of 64 for each of the two warpgroups
  registers:
    check: used_dim // 2 + step <= sum_registers
    why: a gradient and the scores must fit in a consumer's registers
  lds:
    check: lds_bytes <= target.lds_bytes
    why: the rows and the stages must fit in LDS

requires:
  used_dim:
    check: max(dim_qk, dim_v) <= used_dim
    why: the head sizes of q, k and v must not pass the instance's used_dim
  bias:
    check: has_bias + has_bias_f32 == 0
    why: a bias needs a general instance of attention_bwd_mma
  not_empty:
    check: min(heads, seq_q, seq_k) > 0
    why: TMA needs q to hold a query, and k a key
  aligned:
    check: is_aligned
    why: the rows of q, k, v, do and the gradients must be aligned to 16 bytes

launch:
  blocks: tiles
  resident_blocks: 1
  q_box_lines: box_lines
  k_box_lines: box_lines
  v_box_lines: box_lines
  d_o_box_lines: box_lines

# Fitted on an H200.
coefficients:
  product_rate: 6400 operations per ns
  score_rate: 48 per ns
  atomic_score_rate: 18 per ns
  tile_time: 1500 ns
  sum_traffic: 3 x
cost:
  column_time: 2 * tile * step / product_rate
  score_time: tile * step / score_rate
  key_step_time: >
    ((key_parts + 1) * used_dim + 2 * used_value_dim) * column_time / key_parts + score_time
    + (head_dim * column_time + tile * step / atomic_score_rate if atomic else 0)
  query_step_time: (2 * used_dim + used_value_dim) * column_time + score_time
  work: mean_share * (key_tiles * key_steps * key_step_time + query_tiles * query_steps * query_step_time)
  total: >
    max((work + tiles * tile_time) / target.compute_units, key_steps * key_step_time / key_splits)
    + sum_traffic * 4 * (sum_count + partial_count) / target.memory_rate

presets:
  minimal: []
  default:
    - {head_dim: 64, step: 128, stages: "=2 if write == 'atomic' else 4"}
    - {head_dim: 128, used_dim: [96, 128], step: 64, stages: 3}
    - {head_dim: 192, step: 64, stages: 3}
    - {head_dim: 256, step: 48, stages: 2}
  all:
    - {head_dim: 64, used_dim: 48, step: 128, stages: 2}
    - {head_dim: 128, step: 64, stages: 2}

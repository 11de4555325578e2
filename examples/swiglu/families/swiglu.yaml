# Both products and the gate in one kernel, on the matrix units.
version: 1
family: swiglu
op: swiglu
template: swiglu.hpp.j2
includes: [tilewright/device/tiles.hpp]
id: "{dtype}_{tile_m}x{tile_n}x{tile_k}_s{stages}"

axes:
  dtype: [f16, bf16]
  tile_m: [64, 128]
  tile_n: [64, 128]
  tile_k: [32, 64]
  stages: [2, 3]

derived:
  instruction: target.large_instruction[dtype]
  threads: 4 * target.wave_size
  lds_bytes: stages * (tile_m + 2 * tile_n) * tile_k * sizeof(dtype)

rules:
  matrix_units: {check: instruction != 'none', why: the target has no matrix instruction for this type}
  lds: {check: lds_bytes <= target.lds_bytes, why: the stages must fit in LDS}

launch:
  threads: threads
  lds_bytes: lds_bytes
  blocks: ceil_div(m, tile_m) * ceil_div(n, tile_n)
  # A guess, until `tune` has measured: what the busiest compute unit loads.
  cost: ceil_div(ceil_div(m, tile_m) * ceil_div(n, tile_n), target.compute_units) * (tile_m + 2 * tile_n)

presets:
  minimal:
    - {tile_m: 64, tile_n: 64, tile_k: 32, stages: 3}
  default:
    - {tile_m: 128, tile_n: 64, tile_k: 64, stages: 2}

# A block takes a row at a time.
version: 1
family: softmax
op: softmax
template: softmax.hpp.j2
id: "{dtype}_t{threads}_v{vec}"

axes:
  dtype: [f16, bf16, f32]
  threads: [32, 64, 128, 256, 512, 1024]
  vec: [1, 4, 8]

derived:
  waves: threads // target.wave_size
  lds_bytes: 8 * waves

rules:
  whole_waves: {check: threads % target.wave_size == 0, why: a block is made of whole waves}
  one_load: {check: vec * sizeof(dtype) <= 16, why: a load takes at most 16 bytes}

requires:
  vectors:
    check: vec == 1 or x_stride_1 == 1 and gcd(columns, gcd(x_alignment, y_alignment)) % vec == 0
    why: each row must be contiguous and aligned, and hold whole vectors

launch:
  threads: threads
  lds_bytes: lds_bytes
  blocks: min(rows, 2**20)
  # A guess, until `tune` has measured: few loads for each thread, and no more waves than needed.
  cost: ceil_div(columns, threads * vec) + waves

presets:
  minimal:
    - {threads: 256, vec: 1}
  default:
    - {threads: [64, 256, 1024], where: ["vec == 1 or vec * sizeof(dtype) == 16"]}

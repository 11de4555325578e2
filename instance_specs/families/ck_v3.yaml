# CK's V3 GEMM, with or without scales for B.
version: 1
op: gemm
replaces: [derived.instruction_k]

axes:
  layout: [rcr, rrr, ccr, crr]
  pipeline: [v1, v2, v3, v4, v5]
  scheduler: {values: [intrawave, interwave], default: intrawave}
  permute_a: {values: [0, 1], default: 0}
  permute_b: {values: [0, 1], default: 0}

derived:
  a_along_k: layout[0] == 'r'
  b_along_k: layout[1] == 'c'
  # A short K1 leaves a thread more of M or N to load at once.
  widest_a_k1: 128 // a_bits if a_along_k else 4
  widest_b_k1: 128 // b_bits if b_along_k else 4
  usual_pad: 0
  instruction_k: >
    1 if compute_a == 'f32' else 2 if compute_a == 'bf16' and target.generation == 'cdna1'
    else 32 if compute_a in ('f8', 'bf8') and target.generation == 'cdna4' and (tile_k >= 128 or xdl == 32)
    else 8 if sizeof(compute_a) == 1 and target.fp8 != 'none' else 4
  tiles_bytes: a_lds_elements * a_bits // 8 + b_lds_elements * b_bits // 8
  lds_buffers: 2 if pipeline == 'v4' else 1

  # An operand that is neither padded nor contiguous in K is folded into 128-byte lines of LDS.
  a_folded: not a_along_k and a_pad == 0 and pipeline != 'v4'
  b_folded: not b_along_k and b_pad == 0 and pipeline != 'v4'
  a_fold: max(1, 1024 // (a_k1 * a_threads_m * a_bits))
  b_fold: max(1, 1024 // (b_k1 * b_threads_n * b_bits))
  a_readers: lane_groups // max(1, a_fold * lane_groups // a_threads_k0)
  b_readers: lane_groups // max(1, b_fold * lane_groups // b_threads_k0)

  prefetches: >
    min(8, max(2, ceil_div(8192 * waves, tile_k * (tile_m * a_bits + tile_n * max(8, b_bits)) // 8)))
  # One for each way that the K loop can end, with and without split-K.
  kernels: 2 * (prefetches if pipeline == 'v2' else 1 if pipeline == 'v3' else 2)
  compile_seconds: >
    4 + kernels * (3 + unrolled * (2 if pipeline in ('v2', 'v4', 'v5') else 1) / 25)
    + large_tile_seconds

rules:
  v3_types:
    check: compute_a != 'tf32' and compute_a == compute_b
    why: the V3 GEMM computes A and B in one type, which is not tf32
  scheduler:
    check: scheduler == 'intrawave' or pipeline in ('v1', 'v2')
    why: only the pipelines v1 and v2 have an interwave form
  busy_loads:
    check: >
      pipeline in ('v1', 'v2')
      or tile_m * tile_k >= threads * vec_a and tile_n * tile_k >= threads * vec_b
    why: the schedules of v3 to v5 divide by a thread's number of loads, so each thread needs one of A and one of B
  a_fold:
    check: not a_folded or a_readers > 0 and a_threads_k0 % (a_fold * a_readers) == 0
    why: CK's LDS layout for a column-major A needs more threads along K0
  b_fold:
    check: not b_folded or b_readers > 0 and b_threads_k0 % (b_fold * b_readers) == 0
    why: CK's LDS layout for a row-major B needs more threads along K0
  packed_b:
    check: b_dtype != 'i4' or b_along_k and b_k1 >= 8 and vec_b >= 2 and b_lds_vec >= 2
    why: i4 is column-major, moves in whole bytes, and is unpacked 8 at a time
  permute:
    check: permute_a == 0 and (permute_b == 0 or b_dtype == 'i4' and padding in ('none', 'm'))
    why: CK reads a permuted operand only for a B of i4, and only if neither N nor K is padded
  atomic_width:
    check: >
      sizeof(out_dtype) == 1 or vec_c * sizeof(out_dtype) in (4, 8, 16)
    why: split-K adds results atomically, from 4 to 16 bytes at once

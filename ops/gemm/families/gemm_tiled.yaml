# What the families of device/gemm.hpp share.
version: 1
template: gemm_tiled.hpp.j2
early_start: true
includes: [gemm/kernels/gemm.hpp]

axes:
  vec_a: [1, 2, 4, 8, 16]
  vec_b: [1, 2, 4, 8, 16]
  vec_c: [1, 2, 4, 8]
  # With `unaligned`, an operand that the vectors do not fit is copied to the workspace first.
  repack: {values: [never, unaligned], default: never}

derived:
  fallback_tile: 32 if element_bytes == 1 and target.wave_size == 32 else 64  # within the rule `loads`
  # A vector needs an offset beside its data, and a single element a 64-bit address.
  copy_registers: >
    loads_a * (3 if vec_a == 1 else 1 + vec_a * element_bytes // 4 * (pipeline != 'async'))
    + loads_b * (3 if vec_b == 1 else 1 + vec_b * element_bytes // 4 * (pipeline != 'async'))
  can_repack: repack == 'unaligned'
  a_aligned: a_alignment % vec_a == 0 and a_length % vec_a == 0
  b_aligned: b_alignment % vec_b == 0 and b_length % vec_b == 0
  repack_a: 0 if a_aligned or not can_repack else 1 if a_along_k else 2
  repack_b: 0 if b_aligned or not can_repack else 1 if b_along_k else 2

rules:
  vector_a:
    check: vec_a == 1 or 4 <= vec_a * element_bytes <= 16
    why: a load of A moves one element, or from 4 to 16 bytes
  vector_b:
    check: vec_b == 1 or 4 <= vec_b * element_bytes <= 16
    why: a load of B moves one element, or from 4 to 16 bytes
  vector_c:
    check: vec_c <= full_out_vector
    why: a store moves at most 16 bytes
  repack:
    check: repack == 'never' or vec_a > 1 and vec_b > 1
    why: single elements need no alignment, so there is nothing to repack for

requires:
  vector_a:
    check: a_aligned or can_repack
    why: A's contiguous length, its other strides and its address must be multiples of vec_a
  vector_b:
    check: b_aligned or can_repack
    why: B's contiguous length, its other strides and its address must be multiples of vec_b
  vector_c:
    check: c_alignment % vec_c == 0 and c_length % vec_c == 0
    why: C's contiguous length, its other strides and its address must be multiples of vec_c
  span_a:
    check: vec_a == 1 or (min(m, tile_m) if a_along_k else tile_k) * (a_length + 128 if a_repacked else a_pitch) * element_bytes < 2**31
    why: with vector loads one tile of A must span under 2 GiB; vec_a=1 has no such limit
  span_b:
    check: vec_b == 1 or (min(n, tile_n) if b_along_k else tile_k) * (b_length + 128 if b_repacked else b_pitch) * element_bytes < 2**31
    why: with vector loads one tile of B must span under 2 GiB; vec_b=1 has no such limit

# Wide vectors before narrow ones; then the tile nearest to 128 x 128, and the deeper pipeline.
rank: >
  1000 * (min(vec_a, vec_b) + vec_a + vec_b + vec_c) - abs(reuse - 64)
  + (pipeline != 'single') * 8 + (epilogue != 'any') * 100 - can_repack * 500

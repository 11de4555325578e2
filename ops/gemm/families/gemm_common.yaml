# What every GEMM family shares.
version: 1
op: gemm

axes:
  layout: [rcr, rrr, ccr, crr, rcc, rrc, ccc, crc]
  write: {values: [store, atomic], default: store}

derived:
  a_along_k: layout[0] == 'r'
  b_along_k: layout[1] == 'c'
  c_along_n: layout[2] == 'r'
  a_repacked: repack_a > 0
  b_repacked: repack_b > 0
  moved_bytes: ((m + n) * 1.0 * k * element_bytes + m * 1.0 * n * out_bytes) * batch
  repack_time: >
    (a_repacked + b_repacked) * 2000
    + (a_repacked * m + b_repacked * n) * 2.0 * k * batch * element_bytes / target.memory_rate

launch:
  blocks: block_tiles * splits
  repack_a: repack_a
  repack_b: repack_b

helpers:
  repack:
    family: gemm_repack
    when: can_repack
    values: {element_bytes: element_bytes}
  finish:
    family: gemm_finish
    values: {dtype: dtype, out_dtype: out_dtype, vec: 1}
  wide_finish:
    family: gemm_finish
    values: {dtype: dtype, out_dtype: out_dtype, vec: 16 // sum_bytes}

# One block that reaches a product by every route, and then maps and reduces it.
version: 1
family: verbs
op: verbs
uses: [atoms.yaml]
template: verbs.hpp.j2
id: "{dtype}_{atom}_{size}_n{columns}"
arguments:
  a: {input: [m, k], strided: true}
  b: {input: [n, k], strided: true}
  a_transposed: {input: [k, m], strided: true}
  b_transposed: {input: [k, n], strided: true}
  products: {output: [7, m, n], dtype: f32}
  mapped: {output: [m, n], dtype: f16}
  of_rows: {output: [2, m], dtype: f32}
  of_columns: {output: [4, 2, n], dtype: f32}
axes:
  dtype: [f16, bf16, f32, f64, i8]
  columns: [16, 32, 64]
derived:
  depth: (256 if atom == 'warpgroup' else 128) // sizeof(dtype)
  # wgmma reads other types only along K.
  transposes: atom != 'warpgroup' or sizeof(dtype) == 2
  lds_bytes: 65536
launch:
  lds_bytes: lds_bytes
  blocks: 1

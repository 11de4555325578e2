# Products with quantised weights, in every format. pack_weight and quantize come with them.
version: 1
name: quantised
targets: [native]
instances:
  - {op: scaled_gemm, dtype: bf16, format: [f8_block128, f8_rowwise, w8a16, w4a16_g128, mxfp4]}

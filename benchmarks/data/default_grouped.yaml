version: 1
name: default_grouped
targets: [gfx942]
instances:
  - {op: grouped_gemm, dtype: bf16, format: &formats [dense, f8_block128, f8_rowwise, w8a16, w4a16_g128, mxfp4]}
  - {op: moe, dtype: bf16, format: *formats}

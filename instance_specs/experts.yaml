# The grouped GEMM and the whole expert layer of a mixture of experts.
version: 1
name: experts
targets: [native]
instances:
  - {op: grouped_gemm, dtype: bf16}
  - {op: moe, dtype: bf16}

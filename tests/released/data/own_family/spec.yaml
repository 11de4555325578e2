version: 1
name: plain
targets: [native]
families: [plain_gemm.yaml]
instances:
  - family: plain_gemm
    layout: rcr

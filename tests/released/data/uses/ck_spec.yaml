# Families as a user makes them: a built-in file under another name, which still uses its parts.
version: 1
name: my_ck
targets: [gfx942]
families:
  - my_ck_gemm_v3.yaml
  - my_ck_gemm_multiple_d.yaml
instances:
  - family: my_ck_gemm_v3
  - family: my_ck_gemm_multiple_d

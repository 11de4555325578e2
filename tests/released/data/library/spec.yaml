# One library for all that must run. It has the name that softmax/main.c links.
version: 1
name: softmax_kernels
targets: [emu-gfx942]
families:
  - ../softmax/softmax.yaml
  - ../own_family/plain_gemm.yaml
  - ../new/family.yaml
  - ../uses/my_gemm_simt.yaml
  - ../uses/my_conv_fwd_mma.yaml
  - ../uses/my_reduce.yaml
instances:
  - {op: softmax, dtype: f32, threads: [64, 256]}
  - {op: fresh, dtype: f16, threads: 64}
  - {family: plain_gemm, dtype: f16, layout: rcr, threads: 64}
  - {family: my_gemm_simt, dtype: f16, layout: rcr, preset: minimal}
  - {family: my_conv_fwd_mma, dtype: f16, layout: nhwc, preset: minimal}
  - {family: my_reduce, dtype: f16, reduction: sum, preset: minimal}
  - {family: gemm_mma, dtype: f16, layout: rcr, preset: minimal}
  - {family: conv_fwd_mma, dtype: f16, layout: nhwc, preset: minimal}
  - {family: reduce, dtype: f16, reduction: sum, preset: minimal}

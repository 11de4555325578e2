# A whole family in one file: a GEMM in which one thread computes one element.
version: 1
family: plain_gemm
op: gemm
template: plain_gemm.hpp.j2
includes: [tilewright/device/convert.hpp, tilewright/device/gemm_args.hpp]
id: "{dtype}_{layout}_t{threads}"

axes:
  dtype: [f16, f32]
  layout: [rcr, rrr]
  out_dtype: {values: [f16, f32], default: =dtype}
  threads: [32, 64, 128, 256]

derived:
  elements: m * n * batch

rules:
  whole_waves:
    check: threads % target.wave_size == 0
    why: a block is made of whole waves

requires:
  bare_product:
    check: fusion == 0 and activation == 0
    why: this kernel has no alpha, beta, bias, scales or activation
  one_pass:
    check: requested_splits <= 1
    why: this kernel does not split K

launch:
  threads: threads
  lds_bytes: 0
  blocks: ceil_div(elements, threads)
  cost: 1.0 * elements * k

presets:
  default:
    - {threads: [64, 256]}

# The kernels that only stream through memory.
version: 1
uses: [scaled_base.yaml]
id: "{dtype}_{format}"
launch: {threads: 256}
presets:
  minimal: [{}]
  default: [{}]

families:
  pack_weight:
    op: pack_weight
    with: [formats]
    template: pack_weight.hpp.j2
    early_start: true
    includes: [scaled/kernels/pack.hpp]
    requires:
      aligned: {check: packed_alignment >= 16, why: a packed weight starts at a multiple of 16 bytes}
      sizes: {check: "max(n, k) < 2**31 - 1024", why: the sizes must stay under 2^31}
    launch:
      lds_bytes: 0
      blocks: min(ceil_div(experts * (1 + ceil_div(n, 64) * (1 + ceil_div(k, 128))) * block_bytes, 4096), 2**16)

  quantize:
    op: quantize
    template: quantize.hpp.j2
    early_start: true
    includes: [scaled/kernels/quantize.hpp]
    axes:
      dtype: [bf16, f16]
      format: [f8_block128, f8_rowwise]
    launch:
      lds_bytes: 32 if format == 'f8_rowwise' else 0
      blocks: rows if format == 'f8_rowwise' else ceil_div(rows * ceil_div(columns, 128), 16)

  scaled_gemm_finish:
    op: scaled_gemm
    helper: true
    with: [formats]
    template: scaled_gemm_finish.hpp.j2
    early_start: true
    takes_epilogues: true
    includes: [scaled/kernels/scaled_output.hpp]
    axes:
      epilogue: {values: [any], default: any}
    launch:
      lds_bytes: 0
      blocks: ceil_div(m * ceil_div(n, 4), 256) if splits > 1 else 0

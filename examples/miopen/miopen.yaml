# The convolutions that MIOpen asks CK for. It turns NCHW into NHWC itself.
version: 1
name: miopen_kernels
targets: [gfx942]
instances:
  - &conv
    op: conv_fwd
    dtype: [f16, bf16, f32]
    layout: [nhwc, ndhwc]
  - {<<: *conv, op: conv_bwd_data}
  - {<<: *conv, op: conv_bwd_weight}
  # Without a workspace no input is packed, so channels that are only even need narrow vectors.
  - &narrow {<<: *conv, preset: minimal, tile_m: 64, tile_n: 64, vec: 2}
  - {<<: *narrow, op: conv_bwd_data}
  - {<<: *narrow, op: conv_bwd_weight}

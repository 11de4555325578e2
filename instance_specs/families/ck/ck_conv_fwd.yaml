# Composable Kernel's DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle. M counts pixels, N output
# channels, and K taps and input channels.
version: 1
family: ck_conv_fwd
op: conv_fwd
uses: [ck_xdl.yaml, ck_multiple_d.yaml]
replaces: [id, axes.padding, derived.c_transposed, rules.vector_direction]
id: "{dtype}_{layout}_{tile_m}x{tile_n}x{tile_k}"

axes:
  # Groups lie next to the channels, or outermost if the name starts with g.
  layout: [nhwc, ndhwc, nwc, gnhwc, gndhwc, gnwc, nchw, ncdhw, nchw_kyxc, ncdhw_kzyxc]
  pipeline: {values: [v1], default: v1}
  padding: {values: [none, m, n, k, mn, mk, nk, mnk], default: mnk}
  filter: {values: [any, 1x1, 1x1_stride1, odd_c, 3x3], default: any}
  merged_groups: {values: [1, 2, 4, 8, 16, 32, 64], default: 1}
  prologue: {values: [none, scale_add], default: none}
  # Whether each D is as large as the output, or a bias with one value for each channel.
  d_layout: {values: [full, bias, full_bias], default: =usual_d_layout}

derived:
  a_along_k: True
  b_along_k: True
  channels_first: layout in ('nchw', 'ncdhw', 'nchw_kyxc', 'ncdhw_kzyxc')
  # Such a problem is a plain GEMM. Any other with channels first is transposed by extra kernels.
  c_transposed: channels_first and filter == '1x1_stride1' and a_dim == 1 and merged_groups == 1
  usual_d_layout: >
    'full_bias' if epilogue == 'scale_add_scale_add_relu' else 'bias' if quantizes and d_count > 0 else 'full'
  kernels: 5 if channels_first and not c_transposed else 2
  transposed_side: tile_n // c_threads_n
  compile_seconds: >
    3 + 2 * kernels + d_count + unrolled * (stages + d_count / 2) / 10
    + large_tile_seconds + (kernels > 2) * transposed_side * transposed_side / 2

rules:
  vector_direction:
    check: b_dim == 2 and (a_dim == 2 or layout not in ('gnwc', 'gnhwc', 'gndhwc'))
    why: weights are loaded along K; so is the input, unless groups or pixels lie next to each other
  merged_groups:
    check: merged_groups == 1 or layout not in ('gnwc', 'gnhwc', 'gndhwc')
    why: groups can be merged only where they lie next to the channels
  prologue:
    check: >
      prologue == 'none'
      or not channels_first and dtype == b_dtype and compute_a in (dtype, 'tf32') and dtype not in ('f8', 'bf8')
    why: a prologue adds two tensors of the compute type, with channels last, and not of f8
  d_layout:
    check: d_layout == 'full' or d_count >= (2 if d_layout == 'full_bias' else 1)
    why: the epilogue has too few D tensors for this layout
  d_channels_first:
    check: d_count == 0 or not channels_first
    why: CK refuses D tensors with channels first
  transpose_block:
    check: not channels_first or c_transposed or c_threads_n <= 16
    why: the kernels that transpose channels run c_threads_n squared threads, and a block has at most 256

presets:
  minimal:
    - {tile_m: 64, tile_n: 64, tile_k: =512 // a_bits, vec_a: 1, vec_b: 1, vec_c: 1}
  default:
    - tile_k: =512 // a_bits
      each:
        - {tile_m: 256, tile_n: 128}
        - {tile_m: 128, tile_n: [32, 64, 128, 256]}
        - {tile_m: 64, tile_n: [32, 64, 128]}

# What every convolution family shares. device/conv_args.hpp explains pixels, taps and features.
version: 1

axes:
  layout: [nhwc, nchw, ndhwc, ncdhw]
  vec: [1, 2, 4, 8, 16]

derived:
  for_weights: op == 'conv_bwd_weight'
  direction: "'forward' if op == 'conv_fwd' else 'backward_weight' if for_weights else 'backward_data'"
  channels_first: layout in ('nchw', 'ncdhw')
  spatial_rank: 3 if layout in ('ndhwc', 'ncdhw') else 2

rules:
  conv_type:
    check: dtype not in ('f64', 'f8', 'bf8')
    why: convolution takes f16, bf16, f32, tf32 and i8
  no_scales:
    check: epilogue != 'scale'
    why: a convolution has no row or column scales
  integer:
    check: dtype != 'i8' or op == 'conv_fwd'
    why: i8 is for inference, so it has only the forward pass
  weight_epilogue:
    check: not for_weights or epilogue == 'any'
    why: a filter's gradient takes alpha and beta and nothing else, so there is nothing to choose
  vector:
    check: vec == 1 or 4 <= vec * element_bytes <= 16
    why: a load moves one element, or from 4 to 16 bytes

requires:
  index_range:
    check: small == 1 or vec == 1
    why: vector instances index with 32 bits, which needs under 2^31 pixels and elements of one image; vec=1 has no such limit

launch:
  vector: vec
  pack_gathered: pack_gathered
  pack_dense: pack_dense

helpers:
  repack:
    family: conv_pack
    when: vec > 1
    values: {element_bytes: element_bytes, vec: vec}
  finish:
    family: conv_finish
    values: {direction: "'backward_weight' if for_weights else 'forward'", dtype: dtype, out_dtype: out_dtype, vec: finish_vector}

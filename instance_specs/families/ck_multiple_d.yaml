# CK's multiple-D main loop and epilogue, which its GEMM and its convolution share.
version: 1
replaces: [axes.shuffle_dtype]

axes:
  stages: {values: [1, 2], default: 1}
  scheduler: {values: [default, interwave], default: default}
  epilogue:
    values:
      [none, scale, clamp, relu, fast_gelu, dynamic,
       add, add_clamp, add_relu, add_silu, add_fast_gelu, bilinear,
       add_multiply, multiply_add, add_add_fast_gelu, scale_add_scale_add_relu, batch_norm_clamp,
       conv_scale, conv_scale_relu, conv_scale_add, conv_invscale, scale_scale, scale_scale_relu,
       quantize, relu_quantize, add_quantize, add_relu_quantize, add_tanh_quantize,
       quantize_channels, relu_quantize_channels,
       add_quantize_channels, add_relu_quantize_channels, add_tanh_quantize_channels]
    default: none
  shuffle_dtype:
    values: [f16, bf16, f32, f8, bf8, i8, i32]
    default: =out_dtype if epilogue in ('none', 'relu', 'dynamic', 'scale_add_scale_add_relu', 'batch_norm_clamp') else acc_dtype
  d_dtype:
    values: &d_dtypes [f16, bf16, f32, i8, i32]
    default: =usual_d_dtype
  d1_dtype: {values: *d_dtypes, default: =usual_d1_dtype}

derived:
  widest_a_k1: 16 // max(sizeof(dtype), sizeof(compute_a))
  widest_b_k1: 128 // max(b_bits, 8 * sizeof(compute_b))
  usual_pad: 1
  tiles_bytes: a_lds_elements * sizeof(compute_a) + b_lds_elements * sizeof(compute_b)
  lds_buffers: 1

  by_channel: epilogue in ('quantize_channels', 'relu_quantize_channels')
  biased: epilogue in ('add_quantize', 'add_relu_quantize', 'add_tanh_quantize')
  biased_by_channel: >
    epilogue in ('add_quantize_channels', 'add_relu_quantize_channels', 'add_tanh_quantize_channels')
  quantizes: by_channel or biased or biased_by_channel or epilogue in ('quantize', 'relu_quantize')
  scales_to_f8: epilogue in ('conv_scale', 'conv_scale_relu', 'conv_scale_add', 'conv_invscale')
  d_count: >
    5 if epilogue == 'batch_norm_clamp'
    else 2 if biased_by_channel
      or epilogue in ('add_multiply', 'multiply_add', 'add_add_fast_gelu', 'scale_add_scale_add_relu')
    else 1 if by_channel or biased
      or epilogue in ('add', 'add_clamp', 'add_relu', 'add_silu', 'add_fast_gelu', 'bilinear', 'conv_scale_add')
    else 0
  usual_d_dtype: >
    'i32' if biased or biased_by_channel
    else 'f32' if by_channel or out_dtype in ('f8', 'bf8')
      or out_dtype == 'i8' and epilogue == 'scale_add_scale_add_relu'
    else out_dtype
  usual_d1_dtype: "'f32' if biased_by_channel else d_dtype"
  float_out: out_dtype in ('f32', 'f16', 'bf16')
  narrow_shuffle: shuffle_dtype == out_dtype
  # The types for which CK defines each functor.
  functor_exists: >
    True if epilogue == 'none'
    else out_dtype == 'i8' and shuffle_dtype == 'i32' if quantizes
    else out_dtype == 'f8' and shuffle_dtype == 'f32' if scales_to_f8
    else out_dtype == 'f32' if epilogue in ('scale_scale', 'scale_scale_relu')
    else float_out or out_dtype == 'i8' if epilogue in ('scale', 'bilinear')
    else (float_out or out_dtype == 'i8') and narrow_shuffle
      if epilogue in ('dynamic', 'scale_add_scale_add_relu', 'relu')
    else float_out and narrow_shuffle if epilogue == 'batch_norm_clamp'
    else float_out or out_dtype == 'i8' and narrow_shuffle if epilogue in ('clamp', 'add', 'add_clamp', 'add_relu')
    else out_dtype == 'f16' if epilogue == 'add_multiply'
    else out_dtype == 'f16' or out_dtype == 'bf16' and not narrow_shuffle if epilogue == 'multiply_add'
    else float_out and not (out_dtype == 'bf16' and narrow_shuffle) if epilogue in ('add_silu', 'add_add_fast_gelu')
    else float_out

rules:
  packed_b:
    check: b_dtype != 'i4'
    why: only the V3 GEMM unpacks i4
  functor_types:
    check: functor_exists
    why: CK does not define this epilogue for these output and shuffle types
  d_types:
    check: >
      d1_dtype == usual_d1_dtype and (d_dtype == usual_d_dtype
      or epilogue == 'multiply_add' and out_dtype == 'f16' and d_dtype == shuffle_dtype == 'f32')
    why: CK does not define this epilogue for these types of D
  scheduler:
    check: pipeline == 'v1' or scheduler == 'default' and stages == 1
    why: the pipeline v2 has no interwave form, and its own fixed prefetch

# How Composable Kernel's templates take a family's values. The generator renders each argument, and
# `import-ck` looks for the values that render a row's. Names are as seen from CK's namespace
# ck::tensor_operation::device::instance.
version: 1

words:
  type:
    {f16: half_t, bf16: bhalf_t, f32: float, tf32: tf32_t, f8: f8_t, bf8: bf8_t,
     i4: pk_i4_t, i8: int8_t, i32: int32_t}
  major: {r: "tensor_layout::gemm::RowMajor", c: "tensor_layout::gemm::ColumnMajor"}
  conv: # dimensions, then the layouts of input, weights and output
    nwc: [1, NWGC, GKXC, NWGK]
    nhwc: [2, NHWGC, GKYXC, NHWGK]
    ndhwc: [3, NDHWGC, GKZYXC, NDHWGK]
    gnwc: [1, GNWC, GKXC, GNWK]
    gnhwc: [2, GNHWC, GKYXC, GNHWK]
    gndhwc: [3, GNDHWC, GKZYXC, GNDHWK]
    nchw: [2, NGCHW, GKCYX, NGKHW]
    ncdhw: [3, NGCDHW, GKCZYX, NGKDHW]
    nchw_kyxc: [2, NGCHW, GKYXC, NGKHW]
    ncdhw_kzyxc: [3, NGCDHW, GKZYXC, NGKDHW]
  specialization:
    {any: Default, 1x1: Filter1x1Pad0, 1x1_stride1: Filter1x1Stride1Pad0, odd_c: OddC, 3x3: Filter3x3}
  functor:
    none: PassThrough
    scale: Scale
    scale_add: ScaleAdd
    clamp: Clamp
    relu: Relu
    fast_gelu: FastGelu
    dynamic: DynamicUnaryOp
    add: Add
    add_clamp: AddClamp
    add_relu: AddRelu
    add_silu: AddSilu
    add_fast_gelu: AddFastGelu
    bilinear: Bilinear
    add_multiply: AddMultiply
    multiply_add: MultiplyAdd
    add_add_fast_gelu: AddAddFastGelu
    scale_add_scale_add_relu: ScaleAddScaleAddRelu
    batch_norm_clamp: BiasNormalizeInInferClamp
    conv_scale: ConvScale
    conv_scale_relu: ConvScaleRelu
    conv_scale_add: ConvScaleAdd
    conv_invscale: ConvInvscale
    scale_scale: UnaryCombinedOp<element_wise::Scale, element_wise::Scale, element_wise::PassThrough>
    scale_scale_relu: UnaryCombinedOp<element_wise::Scale, element_wise::Scale, element_wise::Relu>
    quantize: Activation_Mul_Clamp<element_wise::PassThrough>
    relu_quantize: Activation_Mul_Clamp<element_wise::Relu>
    add_quantize: Add_Activation_Mul_Clamp<element_wise::PassThrough>
    add_relu_quantize: Add_Activation_Mul_Clamp<element_wise::Relu>
    add_tanh_quantize: Add_Mul_Activation_Mul_Clamp<element_wise::TanH>
    quantize_channels: Activation_Mul2_Clamp<element_wise::PassThrough>
    relu_quantize_channels: Activation_Mul2_Clamp<element_wise::Relu>
    add_quantize_channels: Add_Activation_Mul2_Clamp<element_wise::PassThrough>
    add_relu_quantize_channels: Add_Activation_Mul2_Clamp<element_wise::Relu>
    add_tanh_quantize_channels: Add_Mul2_Activation_Mul_Clamp<element_wise::TanH>

# What an imported file may use without a definition in sight.
aliases: |
  using F16 = half_t; using BF16 = bhalf_t; using F32 = float; using TF32 = tf32_t;
  using F8 = f8_t; using BF8 = bf8_t; using I4 = pk_i4_t; using I8 = int8_t; using I32 = int32_t;
  using Row = RowMajor; using Col = ColumnMajor; using Empty_Tuple = Tuple<>;
  template <index_t... Is> using S = Sequence<Is...>;
  using ScaleScalePass = UnaryCombinedOp<Scale, Scale, PassThrough>;
  using ScaleScaleRelu = UnaryCombinedOp<Scale, Scale, Relu>;

groups:
  - &layouts
    ALayout: "{{ major[layout[0]] }}"
    BLayout: "{{ major[layout[1]] }}"
  - &inputs
    ADataType: "{{ type[dtype] }}"
    BDataType: "{{ type[b_dtype] }}"
  - &sums
    AccDataType: "{{ type[acc_dtype] }}"
    CShuffleDataType: "{{ type[shuffle_dtype] }}"
  - &outputs
    DsDataType: "Tuple<{{ ([type[d_dtype]] + [type[d1_dtype]] * 4)[:d_count] | join(', ') }}>"
    EDataType: "{{ type[out_dtype] }}"
  - &plain_inputs
    AElementwiseOperation: element_wise::PassThrough
    BElementwiseOperation: element_wise::PassThrough
  - &epilogue
    CDEElementwiseOperation: "element_wise::{{ functor[epilogue] }}"
  - &padding
    GemmSpec: "GemmSpecialization::{{ 'Default' if padding == 'none' else padding | upper ~ 'Padding' }}"
  - &block
    BlockSize: "{{ threads }}"
  - &stages
    NumGemmKPrefetchStage: "{{ stages }}"
  - &tile
    MPerBlock: "{{ tile_m }}"
    NPerBlock: "{{ tile_n }}"
    KPerBlock: "{{ tile_k }}"
    AK1: "{{ a_k1 }}"
    BK1: "{{ b_k1 }}"
    MPerXDL: "{{ xdl }}"
    NPerXDL: "{{ xdl }}"
    MXdlPerWave: "{{ repeat_m }}"
    NXdlPerWave: "{{ repeat_n }}"
    ABlockTransferThreadClusterLengths: "Sequence<{{ a_threads_k0 }}, {{ a_threads_m }}, {{ a_threads_k1 }}>"
    ABlockTransferThreadClusterArrangeOrder: "Sequence<{{ a_order[1:] | join(', ') }}>"
    ABlockTransferSrcAccessOrder: "Sequence<{{ a_access[1:] | join(', ') }}>"
    ABlockTransferSrcVectorDim: "{{ a_dim }}"
    ABlockTransferSrcScalarPerVector: "{{ vec_a }}"
    ABlockTransferDstScalarPerVector: "{{ a_lds_vec }}"
    ABlockLdsExtraM: "{{ a_pad }}"
    BBlockTransferThreadClusterLengths: "Sequence<{{ b_threads_k0 }}, {{ b_threads_n }}, {{ b_threads_k1 }}>"
    BBlockTransferThreadClusterArrangeOrder: "Sequence<{{ b_order[1:] | join(', ') }}>"
    BBlockTransferSrcAccessOrder: "Sequence<{{ b_access[1:] | join(', ') }}>"
    BBlockTransferSrcVectorDim: "{{ b_dim }}"
    BBlockTransferSrcScalarPerVector: "{{ vec_b }}"
    BBlockTransferDstScalarPerVector: "{{ b_lds_vec }}"
    BBlockLdsExtraN: "{{ b_pad }}"
    CShuffleMXdlPerWavePerShuffle: "{{ shuffle_m }}"
    CShuffleNXdlPerWavePerShuffle: "{{ shuffle_n }}"
    CShuffleBlockTransferClusterLengths: "Sequence<1, {{ c_threads_m }}, 1, {{ c_threads_n }}>"
    CShuffleBlockTransferScalarPerVector: "{{ vec_c }}"
  - &v3_ending
    BlkGemmPipeSched: "BlockGemmPipelineScheduler::{{ scheduler | capitalize }}"
    BlkGemmPipelineVer: "BlockGemmPipelineVersion::{{ pipeline }}"
    ComputeTypeA: "{{ type[compute_a] }}"
    ComputeTypeB: "{{ type[compute_b] }}"
    PermuteA: "{{ (permute_a == 1) | lower }}"
    PermuteB: "{{ (permute_b == 1) | lower }}"
  - &loop_scheduler
    LoopSched: "LoopScheduler::{{ scheduler | capitalize }}"

# `defaults` are CK's, for the last parameters: a value, or an earlier parameter. An `interface` is the
# base class that consumers ask the factory for. `run_time` names the kernel for hiprtc.
signatures:
  ck_gemm_v3:
    template: DeviceGemm_Xdl_CShuffleV3
    header: impl/device_gemm_xdl_cshuffle_v3.hpp
    parameters:
      - *layouts
      - CLayout: "{{ major[layout[2]] }}"
      - *inputs
      - CDataType: "{{ type[out_dtype] }}"
      - *sums
      - *plain_inputs
      - CElementwiseOperation: element_wise::PassThrough
      - *padding
      - *block
      - *tile
      - *v3_ending
    defaults: &v3_defaults
      {BlkGemmPipeSched: Intrawave, BlkGemmPipelineVer: v1, ComputeTypeA: CDataType,
       ComputeTypeB: ComputeTypeA, PermuteA: "false", PermuteB: "false"}
    interface:
      template: DeviceGemmV2
      header: device_gemm_v2.hpp
      parameters:
        [ALayout, BLayout, CLayout, ADataType, BDataType, CDataType,
         AElementwiseOperation, BElementwiseOperation, CElementwiseOperation]

  ck_gemm_v3_b_scale:
    template: DeviceGemm_Xdl_CShuffleV3
    header: impl/device_gemm_xdl_cshuffle_v3_b_scale.hpp
    parameters:
      - *layouts
      - CLayout: "{{ major[layout[2]] }}"
      - *inputs
      - BScaleDataType: "{{ type[scale_dtype] }}"
        CDataType: "{{ type[out_dtype] }}"
      - *sums
      - *plain_inputs
      - CElementwiseOperation: element_wise::PassThrough
      - *padding
      - *block
      - ScaleBlockN: "{{ scale_n }}"
        ScaleBlockK: "{{ scale_k }}"
      - *tile
      - *v3_ending
    defaults: *v3_defaults
    interface:
      template: DeviceGemmV2BScale
      header: device_gemm_v2.hpp
      parameters:
        [ALayout, BLayout, CLayout, ADataType, BDataType, BScaleDataType, CDataType, ScaleBlockN,
         ScaleBlockK, AElementwiseOperation, BElementwiseOperation, CElementwiseOperation]

  ck_gemm_multiple_d:
    template: DeviceGemmMultipleD_Xdl_CShuffle
    header: impl/device_gemm_multiple_d_xdl_cshuffle.hpp
    parameters:
      - *layouts
      - DsLayout: "Tuple<{{ ([major.r] * d_count) | join(', ') }}>"
        ELayout: "{{ major[layout[2]] }}"
      - *inputs
      - *sums
      - *outputs
      - *plain_inputs
      - *epilogue
      - *padding
      - *stages
      - *block
      - *tile
      - *loop_scheduler
      - PipelineVer: "PipelineVersion::{{ pipeline }}"
        ComputeDataType: "{{ type[compute_a] }}"
    defaults: {LoopSched: Default, PipelineVer: v1, ComputeDataType: EDataType}
    interface:
      template: DeviceGemmMultipleD
      header: device_gemm_multiple_d.hpp
      parameters:
        [ALayout, BLayout, DsLayout, ELayout, ADataType, BDataType, DsDataType, EDataType,
         AElementwiseOperation, BElementwiseOperation, CDEElementwiseOperation]
    run_time: {kernel: ck/gemm_kernel.hpp.j2}

  ck_conv_fwd:
    template: DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle
    header: impl/device_grouped_conv_fwd_multiple_abd_xdl_cshuffle.hpp
    parameters:
      - NDimSpatial: "{{ conv[layout][0] }}"
        ALayout: "tensor_layout::convolution::{{ conv[layout][1] }}"
        BLayout: "tensor_layout::convolution::{{ conv[layout][2] }}"
        DsLayout: >-
          Tuple<{% for d in range(d_count) %}{{ ', ' if d else '' }}tensor_layout::convolution::{{
          conv[layout][3] if d_layout == 'full' or d_layout == 'full_bias' and d == 0 else 'G_K'
          }}{% endfor %}>
        ELayout: "tensor_layout::convolution::{{ conv[layout][3] }}"
        ADataType: "{{ type[dtype] if prologue == 'none' else 'Tuple<{0}, {0}>'.format(type[dtype]) }}"
        BDataType: "{{ type[b_dtype] if prologue == 'none' else 'Tuple<{0}, {0}>'.format(type[b_dtype]) }}"
      - *sums
      - *outputs
      - AElementwiseOperation: "element_wise::{{ functor[prologue] }}"
        BElementwiseOperation: "element_wise::{{ functor[prologue] }}"
      - *epilogue
      - ConvForwardSpecialization: "ConvolutionForwardSpecialization::{{ specialization[filter] }}"
      - *padding
      - *stages
      - *block
      - *tile
      - AComputeDataType: "{{ type[compute_a] }}"
        BComputeDataType: "{{ type[compute_b] }}"
      - *loop_scheduler
      - NumGroupsToMerge: "{{ merged_groups }}"
    defaults:
      {AComputeDataType: ADataType, BComputeDataType: AComputeDataType, LoopSched: Default,
       NumGroupsToMerge: "1"}
    interface:
      template: DeviceGroupedConvFwdMultipleABD
      header: device_grouped_conv_fwd_multiple_abd.hpp
      parameters:
        [NDimSpatial, ALayout, BLayout, DsLayout, ELayout, ADataType, BDataType, DsDataType, EDataType,
         AElementwiseOperation, BElementwiseOperation, CDEElementwiseOperation,
         AComputeDataType, BComputeDataType]
    # CK has a twin of this template for hiprtc, with fewer parameters and abilities.
    run_time:
      kernel: ck/conv_kernel.hpp.j2
      template: CodegenDeviceGroupedConvFwdMultipleABD_Xdl_CShuffle
      header: impl/codegen_device_grouped_conv_fwd_multiple_abd_xdl_cshuffle.hpp
      without: [BComputeDataType, NumGroupsToMerge]
      check: >
        merged_groups == 1 and compute_a == compute_b and not channels_first and a_dim == 2
        and prologue == 'none' and filter != '3x3'
      why: >-
        CK's convolution for hiprtc takes one input and one compute type, with channels last and
        loaded along K, and has neither merged groups nor the 3x3 filter

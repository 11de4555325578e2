// Written by record.py.
#include <tilewright/tilewright.h>
#include <tilewright/device/gemm_args.hpp>
#include <tilewright/device/reduce_args.hpp>
#include <tilewright/device/conv_args.hpp>

static_assert(sizeof(tw_problem) == 24);
FIELD(tw_problem, op, 0, tw_op);
FIELD(tw_problem, dtype, 4, tw_dtype);
FIELD(tw_problem, out_dtype, 8, tw_dtype);
FIELD(tw_problem, allow_atomics, 12, int32_t);
FIELD(tw_problem, splits, 16, int64_t);

static_assert(sizeof(tw_strides) == 24);
FIELD(tw_strides, row, 0, int64_t);
FIELD(tw_strides, column, 8, int64_t);
FIELD(tw_strides, batch, 16, int64_t);

static_assert(sizeof(tw_gemm) == 200);
FIELD(tw_gemm, problem, 0, tw_problem);
FIELD(tw_gemm, a, 24, const void *);
FIELD(tw_gemm, b, 32, const void *);
FIELD(tw_gemm, c, 40, void *);
FIELD(tw_gemm, bias, 48, const void *);
FIELD(tw_gemm, row_scale, 56, const float *);
FIELD(tw_gemm, column_scale, 64, const float *);
FIELD(tw_gemm, m, 72, int64_t);
FIELD(tw_gemm, n, 80, int64_t);
FIELD(tw_gemm, k, 88, int64_t);
FIELD(tw_gemm, batch, 96, int64_t);
FIELD(tw_gemm, a_strides, 104, tw_strides);
FIELD(tw_gemm, b_strides, 128, tw_strides);
FIELD(tw_gemm, c_strides, 152, tw_strides);
FIELD(tw_gemm, alpha, 176, double);
FIELD(tw_gemm, beta, 184, double);
FIELD(tw_gemm, activation, 192, tw_activation);

static_assert(sizeof(tw_reduce) == 200);
FIELD(tw_reduce, problem, 0, tw_problem);
FIELD(tw_reduce, input, 24, const void *);
FIELD(tw_reduce, output, 32, void *);
FIELD(tw_reduce, reduction, 40, tw_reduction);
FIELD(tw_reduce, rank, 44, int32_t);
FIELD(tw_reduce, axes, 48, uint32_t);
FIELD(tw_reduce, lengths, 56, int64_t[6]);
FIELD(tw_reduce, input_strides, 104, int64_t[6]);
FIELD(tw_reduce, output_strides, 152, int64_t[6]);

static_assert(sizeof(tw_conv_strides) == 48);
FIELD(tw_conv_strides, group, 0, int64_t);
FIELD(tw_conv_strides, outer, 8, int64_t);
FIELD(tw_conv_strides, channel, 16, int64_t);
FIELD(tw_conv_strides, spatial, 24, int64_t[3]);

static_assert(sizeof(tw_conv) == 424);
FIELD(tw_conv, problem, 0, tw_problem);
FIELD(tw_conv, x, 24, void *);
FIELD(tw_conv, w, 32, void *);
FIELD(tw_conv, y, 40, void *);
FIELD(tw_conv, bias, 48, const void *);
FIELD(tw_conv, batch, 56, int64_t);
FIELD(tw_conv, groups, 64, int64_t);
FIELD(tw_conv, channels, 72, int64_t);
FIELD(tw_conv, features, 80, int64_t);
FIELD(tw_conv, x_lengths, 88, int64_t[3]);
FIELD(tw_conv, w_lengths, 112, int64_t[3]);
FIELD(tw_conv, y_lengths, 136, int64_t[3]);
FIELD(tw_conv, x_strides, 160, tw_conv_strides);
FIELD(tw_conv, w_strides, 208, tw_conv_strides);
FIELD(tw_conv, y_strides, 256, tw_conv_strides);
FIELD(tw_conv, strides, 304, int64_t[3]);
FIELD(tw_conv, dilations, 328, int64_t[3]);
FIELD(tw_conv, left_pads, 352, int64_t[3]);
FIELD(tw_conv, right_pads, 376, int64_t[3]);
FIELD(tw_conv, alpha, 400, double);
FIELD(tw_conv, beta, 408, double);
FIELD(tw_conv, activation, 416, tw_activation);
FIELD(tw_conv, spatial_rank, 420, int32_t);

static_assert(sizeof(tw_target_info) == 24);
FIELD(tw_target_info, name, 0, const char *);
FIELD(tw_target_info, backend, 8, tw_backend);
FIELD(tw_target_info, first_instance, 12, int32_t);
FIELD(tw_target_info, instance_count, 16, int32_t);

static_assert(sizeof(tw_instance_info) == 40);
FIELD(tw_instance_info, id, 0, const char *);
FIELD(tw_instance_info, family, 8, const char *);
FIELD(tw_instance_info, op, 16, tw_op);
FIELD(tw_instance_info, target, 20, int32_t);
FIELD(tw_instance_info, dtype, 24, tw_dtype);
FIELD(tw_instance_info, out_dtype, 28, tw_dtype);
FIELD(tw_instance_info, uses_atomics, 32, int32_t);
FIELD(tw_instance_info, variant, 36, int32_t);

static_assert(sizeof(tw_verdict) == 24);
FIELD(tw_verdict, rule, 0, const char *);
FIELD(tw_verdict, why, 8, const char *);
FIELD(tw_verdict, nanoseconds, 16, double);

static_assert(sizeof(tw_call) == 32);
FIELD(tw_call, instance, 0, int32_t);
FIELD(tw_call, problem, 8, const tw_problem *);
FIELD(tw_call, workspace, 16, void *);
FIELD(tw_call, workspace_bytes, 24, size_t);

static_assert(sizeof(tw_timing) == 24);
FIELD(tw_timing, timer, 0, tw_timer);
FIELD(tw_timing, warmup, 4, int32_t);
FIELD(tw_timing, repeats, 8, int32_t);
FIELD(tw_timing, rotation_bytes, 16, size_t);

static_assert(sizeof(tw_header) == 16);
FIELD(tw_header, name, 0, const char *);
FIELD(tw_header, text, 8, const char *);

static_assert(sizeof(tw_source) == 40);
FIELD(tw_source, text, 0, const char *);
FIELD(tw_source, architecture, 8, const char *);
FIELD(tw_source, backend, 16, tw_backend);
FIELD(tw_source, header_count, 20, int32_t);
FIELD(tw_source, headers, 24, const tw_header *);
FIELD(tw_source, options, 32, const char *);

static_assert(sizeof(tw_step) == 40);
FIELD(tw_step, id, 0, const char *);
FIELD(tw_step, blocks, 8, uint32_t);
FIELD(tw_step, threads, 12, int32_t);
FIELD(tw_step, dynamic_lds_bytes, 16, int32_t);
FIELD(tw_step, data, 24, const void *);
FIELD(tw_step, bytes, 32, size_t);

static_assert(sizeof(tw_table_row) == 56);
FIELD(tw_table_row, family, 0, const char *);
FIELD(tw_table_row, host_code, 8, const void *);
FIELD(tw_table_row, constants, 16, const double *);
FIELD(tw_table_row, helpers, 24, const int32_t *);
FIELD(tw_table_row, constant_count, 32, int32_t);
FIELD(tw_table_row, helper_count, 36, int32_t);
FIELD(tw_table_row, dtype, 40, int32_t);
FIELD(tw_table_row, out_dtype, 44, int32_t);
FIELD(tw_table_row, variant, 48, int32_t);
FIELD(tw_table_row, uses_atomics, 52, int32_t);

static_assert(sizeof(tw_code) == 48);
FIELD(tw_code, name, 0, const char *);
FIELD(tw_code, image, 8, const void *);
FIELD(tw_code, image_bytes, 16, size_t);
FIELD(tw_code, target, 24, int32_t);
FIELD(tw_code, threads, 28, int32_t);
FIELD(tw_code, dynamic_lds_bytes, 32, int32_t);
FIELD(tw_code, row, 40, const tw_table_row *);

static_assert(sizeof(tw_library) >= 208);
FIELD(tw_library, abi_version, 0, uint32_t);
FIELD(tw_library, name, 8, const char *);
FIELD(tw_library, build_id, 16, const char *);
FIELD(tw_library, target_count, 24, int32_t);
FIELD(tw_library, instance_count, 28, int32_t);
FIELD(tw_library, last_error, 32, const char *(*)(void));
FIELD(tw_library, target_info, 40, tw_status (*)(int32_t, tw_target_info *));
FIELD(tw_library, instance_info, 48, tw_status (*)(int32_t, tw_instance_info *));
FIELD(tw_library, find, 56, tw_status (*)(int32_t, const char *, int32_t *));
FIELD(tw_library, device_target, 64, tw_status (*)(tw_backend, int32_t *));
FIELD(tw_library, supports, 72, tw_status (*)(int32_t, const tw_problem *, size_t *));
FIELD(tw_library, select, 80, tw_status (*)(int32_t, const tw_problem *, int32_t *, int32_t, int32_t *));
FIELD(tw_library, prepare, 88, tw_status (*)(int32_t));
FIELD(tw_library, run, 96, tw_status (*)(int32_t, const tw_problem *, void *, size_t, void *));
FIELD(tw_library, allocate, 104, tw_status (*)(int32_t, size_t, void **));
FIELD(tw_library, release, 112, tw_status (*)(int32_t, void *));
FIELD(tw_library, copy, 120, tw_status (*)(int32_t, void *, const void *, size_t));
FIELD(tw_library, launch, 128, tw_status (*)(const tw_call *, int32_t, const tw_timing *, void *, double *));
FIELD(tw_library, use_tuning, 136, tw_status (*)(const char *));
FIELD(tw_library, tuning_key, 144, tw_status (*)(int32_t, const tw_problem *, const char **));
FIELD(tw_library, source, 152, tw_status (*)(int32_t, const char *, tw_source *));
FIELD(tw_library, steps, 160, tw_status (*)(const tw_call *, tw_step_visitor, void *));
FIELD(tw_library, add_kernel, 168, tw_status (*)(const tw_code *, int32_t *));
FIELD(tw_library, launch_kernel, 176, tw_status (*)(int32_t, uint32_t, void *const *, int32_t, void *));
FIELD(tw_library, assess, 184, tw_status (*)(int32_t, const tw_problem *, tw_verdict *));
FIELD(tw_library, describe, 192, tw_status (*)(const tw_problem *, const char **));
FIELD(tw_library, shape, 200, tw_status (*)(const tw_problem *, const char *, int64_t *, int32_t *));

static_assert(sizeof(tw::MatrixArg) == 32);
FIELD(tw::MatrixArg, data, 0, void *);
FIELD(tw::MatrixArg, row_stride, 8, i64);
FIELD(tw::MatrixArg, column_stride, 16, i64);
FIELD(tw::MatrixArg, batch_stride, 24, i64);

static_assert(sizeof(tw::OutputArgs) >= 112);
FIELD(tw::OutputArgs, m, 0, i64);
FIELD(tw::OutputArgs, n, 8, i64);
FIELD(tw::OutputArgs, batch, 16, u32);
FIELD(tw::OutputArgs, splits, 20, u32);
FIELD(tw::OutputArgs, c, 24, tw::MatrixArg);
FIELD(tw::OutputArgs, partials, 56, void *);
FIELD(tw::OutputArgs, alpha, 64, double);
FIELD(tw::OutputArgs, beta, 72, double);
FIELD(tw::OutputArgs, row_scale, 80, const float *);
FIELD(tw::OutputArgs, column_scale, 88, const float *);
FIELD(tw::OutputArgs, bias, 96, const void *);
FIELD(tw::OutputArgs, bias_by_row, 104, int);
FIELD(tw::OutputArgs, activation, 108, Activation);

static_assert(sizeof(tw::GemmArgs) >= 192);
FIELD(tw::GemmArgs, first_block, 0, i64);
FIELD(tw::GemmArgs, k, 8, i64);
FIELD(tw::GemmArgs, a, 16, tw::MatrixArg);
FIELD(tw::GemmArgs, b, 48, tw::MatrixArg);
FIELD(tw::GemmArgs, output, 80, tw::OutputArgs);

static_assert(sizeof(tw::Divisor) == 24);
FIELD(tw::Divisor, length, 0, u64);
FIELD(tw::Divisor, magic, 8, u64);
FIELD(tw::Divisor, magic32, 16, u32);
FIELD(tw::Divisor, shift, 20, u32);

static_assert(sizeof(tw::Dimension) == 40);
FIELD(tw::Dimension, divisor, 0, tw::Divisor);
FIELD(tw::Dimension, input_stride, 24, i64);
FIELD(tw::Dimension, result_stride, 32, i64);

static_assert(sizeof(tw::IndexSpace) == 256);
FIELD(tw::IndexSpace, size, 0, u64);
FIELD(tw::IndexSpace, rank, 8, i64);
FIELD(tw::IndexSpace, dimensions, 16, Dimension[6]);

static_assert(sizeof(tw::ReduceArgs) >= 560);
FIELD(tw::ReduceArgs, first_block, 0, i64);
FIELD(tw::ReduceArgs, input, 8, const void *);
FIELD(tw::ReduceArgs, output, 16, void *);
FIELD(tw::ReduceArgs, partials, 24, void *);
FIELD(tw::ReduceArgs, splits, 32, u32);
FIELD(tw::ReduceArgs, finish_columns, 36, u32);
FIELD(tw::ReduceArgs, span, 40, u64);
FIELD(tw::ReduceArgs, kept, 48, tw::IndexSpace);
FIELD(tw::ReduceArgs, reduced, 304, tw::IndexSpace);

static_assert(sizeof(tw::ConvSpace) == 80);
FIELD(tw::ConvSpace, size, 0, u64);
FIELD(tw::ConvSpace, dimensions, 8, Divisor[3]);

static_assert(sizeof(tw::ConvStrides) == 32);
FIELD(tw::ConvStrides, along, 0, i64[4]);

static_assert(sizeof(tw::ConvTensor) == 88);
FIELD(tw::ConvTensor, data, 0, void *);
FIELD(tw::ConvTensor, group_stride, 8, i64);
FIELD(tw::ConvTensor, feature_stride, 16, i64);
FIELD(tw::ConvTensor, pixels, 24, tw::ConvStrides);
FIELD(tw::ConvTensor, taps, 56, tw::ConvStrides);

static_assert(sizeof(tw::ConvAxis) == 32);
FIELD(tw::ConvAxis, origin, 0, i64);
FIELD(tw::ConvAxis, pixel_step, 8, i64);
FIELD(tw::ConvAxis, tap_step, 16, i64);
FIELD(tw::ConvAxis, length, 24, i64);

static_assert(sizeof(tw::ConvArgs) >= 608);
FIELD(tw::ConvArgs, first_block, 0, i64);
FIELD(tw::ConvArgs, pixels, 8, tw::ConvSpace);
FIELD(tw::ConvArgs, taps, 88, tw::ConvSpace);
FIELD(tw::ConvArgs, channels, 168, u64);
FIELD(tw::ConvArgs, features, 176, u64);
FIELD(tw::ConvArgs, groups, 184, u32);
FIELD(tw::ConvArgs, splits, 188, u32);
FIELD(tw::ConvArgs, axes, 192, ConvAxis[3]);
FIELD(tw::ConvArgs, gathered, 288, tw::ConvTensor);
FIELD(tw::ConvArgs, dense, 376, tw::ConvTensor);
FIELD(tw::ConvArgs, result, 464, tw::ConvTensor);
FIELD(tw::ConvArgs, partials, 552, void *);
FIELD(tw::ConvArgs, partial_pitch, 560, u64);
FIELD(tw::ConvArgs, line_pixels, 568, u32);
FIELD(tw::ConvArgs, result_takes_vectors, 572, u32);
FIELD(tw::ConvArgs, lanes, 576, u32);
FIELD(tw::ConvArgs, alpha, 580, float);
FIELD(tw::ConvArgs, beta, 584, float);
FIELD(tw::ConvArgs, bias, 592, const void *);
FIELD(tw::ConvArgs, activation, 600, Activation);

static_assert(TW_ABI_VERSION == 1);
static_assert(TW_MAX_KERNEL_ARGUMENTS == 32);
static_assert(TW_OK == 0);
static_assert(TW_UNSUPPORTED == 1);
static_assert(TW_INVALID == 2);
static_assert(TW_FAILED == 3);
static_assert(TW_HIP == 0);
static_assert(TW_CUDA == 1);
static_assert(TW_EMULATOR == 2);
static_assert(TW_NO_TIMER == 0);
static_assert(TW_GPU_TIMER == 1);
static_assert(TW_CPU_TIMER == 2);
static_assert(TW_MAX_RANK == 6);
static_assert(TW_GEMM == 0);
static_assert(TW_REDUCE == 1);
static_assert(TW_CONV_FWD == 2);
static_assert(TW_CONV_BWD_DATA == 3);
static_assert(TW_CONV_BWD_WEIGHT == 4);
static_assert(TW_OWN == 5);
static_assert(TW_F64 == 0);
static_assert(TW_F32 == 1);
static_assert(TW_TF32 == 2);
static_assert(TW_F16 == 3);
static_assert(TW_BF16 == 4);
static_assert(TW_F8_OCP == 5);
static_assert(TW_BF8_OCP == 6);
static_assert(TW_F8_FNUZ == 7);
static_assert(TW_BF8_FNUZ == 8);
static_assert(TW_I8 == 9);
static_assert(TW_I32 == 10);
static_assert(TW_I64 == 11);
static_assert(TW_IDENTITY == 0);
static_assert(TW_RELU == 1);
static_assert(TW_GELU == 2);
static_assert(TW_SILU == 3);
static_assert(TW_SUM == 0);
static_assert(TW_MEAN == 1);
static_assert(TW_MIN == 2);
static_assert(TW_MAX == 3);
static_assert(TW_AMAX == 4);
static_assert(TW_NORM2 == 5);
static_assert(TW_ARGMIN == 6);
static_assert(TW_ARGMAX == 7);
static_assert(TW_NO_ATOMICS == 0);
static_assert(TW_ATOMICS == 1);
static_assert(TW_ROUNDING_ATOMICS == 2);

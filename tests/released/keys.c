/* Prints the tuning key of problems in every type, layout and reduction. */
#include <softmax_kernels.h>
#include <stdio.h>
#include <stdlib.h>

static void print(const tw_problem* problem) {
  const char* key;
  if (softmax_kernels_library()->tuning_key(0, problem, &key) != TW_OK) {
    fprintf(stderr, "%s\n", softmax_kernels_library()->last_error());
    exit(1);
  }
  puts(key);
}

static tw_strides matrix(int by_columns, int64_t rows, int64_t columns) {
  const tw_strides strides = {by_columns ? 1 : columns, by_columns ? rows : 1, rows * columns};
  return strides;
}

static void gemm(tw_dtype dtype, tw_dtype out_dtype, int layout, tw_atomics atomics) {
  tw_gemm p = {{TW_GEMM, dtype, out_dtype, atomics, 0}, .m = 24, .n = 40, .k = 56, .alpha = 1};
  p.batch = 1 + layout % 3;
  p.a_strides = matrix(layout & 1, p.m, p.k);
  p.b_strides = matrix(layout & 2, p.k, p.n);
  p.c_strides = matrix(layout & 4, p.m, p.n);
  print(&p.problem);
}

static void reduce(tw_reduction reduction, uint32_t axes) {
  const tw_dtype out_dtype = reduction >= TW_ARGMIN ? TW_I64 : TW_F16;
  const tw_reduce p = {{TW_REDUCE, TW_F16, out_dtype, TW_NO_ATOMICS, 0},
                       .reduction = reduction,
                       .rank = 3,
                       .axes = axes,
                       .lengths = {5, 6, 7},
                       .input_strides = {42, 7, 1},
                       .output_strides = {42, 7, 1}};
  print(&p.problem);
}

static tw_conv_strides dense(int is_last, int64_t groups, int64_t channels, const int64_t* lengths,
                             int rank) {
  tw_conv_strides strides = {0};
  int64_t step = is_last ? groups * channels : 1;
  for (int axis = rank - 1; axis >= 0; step *= lengths[axis--]) strides.spatial[axis] = step;
  strides.channel = is_last ? 1 : step;
  strides.group = channels * strides.channel;
  strides.outer = is_last ? step : step * groups * channels;
  return strides;
}

static void conv(tw_op op, int is_last, int rank) {
  tw_conv p = {{op, TW_BF16, TW_BF16, TW_NO_ATOMICS, 0}, .batch = 2, .channels = 4, .features = 6};
  p.groups = 4 - rank;
  p.alpha = 1;
  p.spatial_rank = rank;
  for (int axis = 0; axis < rank; ++axis) {
    p.x_lengths[axis] = 11 + axis;
    p.w_lengths[axis] = 3 - axis % 2;
    p.strides[axis] = 2 - axis % 2;
    p.dilations[axis] = 1 + axis;
    p.left_pads[axis] = 1;
    p.right_pads[axis] = axis;
    const int64_t reach = (p.w_lengths[axis] - 1) * p.dilations[axis] + 1;
    p.y_lengths[axis] = (p.x_lengths[axis] + 1 + axis - reach) / p.strides[axis] + 1;
  }
  p.x_strides = dense(is_last, p.groups, p.channels, p.x_lengths, rank);
  p.y_strides = dense(is_last, p.groups, p.features, p.y_lengths, rank);
  p.w_strides = dense(is_last, 1, p.channels, p.w_lengths, rank);
  p.w_strides.group = p.features * p.w_strides.outer;
  print(&p.problem);
}

int main(void) {
  for (tw_dtype dtype = TW_F64; dtype <= TW_I8; ++dtype) {
    gemm(dtype, dtype == TW_I8 ? TW_I32 : dtype == TW_F64 ? TW_F64 : TW_F32, 2, TW_NO_ATOMICS);
  }
  for (int layout = 0; layout < 8; ++layout) gemm(TW_F16, TW_F16, layout, layout % 2);
  for (tw_reduction each = TW_SUM; each <= TW_ARGMAX; ++each) reduce(each, 1 + each % 7);
  for (tw_op op = TW_CONV_FWD; op <= TW_CONV_BWD_WEIGHT; ++op) {
    for (int form = 0; form < 6; ++form) conv(op, form % 2, 1 + form / 2);
  }
  softmax_kernels_softmax_problem softmax = softmax_kernels_softmax_defaults(TW_F32, TW_F32);
  softmax.rows = 5;
  softmax.columns = softmax.x_strides[0] = 300;
  softmax.x_strides[1] = 1;
  softmax.scale = 0.5;
  print(&softmax.problem);
  return 0;
}

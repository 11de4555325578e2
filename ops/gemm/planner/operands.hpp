// A GEMM problem's buffers, as tensors and as lines of memory.
#pragma once

#include <cstdlib>

#include "tensor.hpp"
#include "tilewright/device/gemm_args.hpp"

namespace tw::host {

enum ColumnMajor { kA = 1, kB = 2, kC = 4 };

inline const tw_gemm& as_gemm(const tw_problem& problem) {
  return reinterpret_cast<const tw_gemm&>(problem);
}

inline u8 row_scale_form(const tw_gemm& g) {
  return (g.problem.op & TW_ONE_ROW_SCALE ? kOneScale : 0) |
         (g.problem.op & TW_BATCHED_ROW_SCALE ? kBatchedScale : 0);
}

inline u8 column_scale_form(const tw_gemm& g) {
  return (g.problem.op & TW_ONE_COLUMN_SCALE ? kOneScale : 0) |
         (g.problem.op & TW_BATCHED_COLUMN_SCALE ? kBatchedScale : 0);
}

struct GemmTensors {
  explicit GemmTensors(const tw_gemm& g)
      : inputs{matrix("a", g.a, g.problem.dtype, g.m, g.k, g.batch, g.a_strides),
               matrix("b", g.b, g.problem.dtype, g.k, g.n, g.batch, g.b_strides),
               {"bias", g.bias, g.problem.out_dtype, 1, {g.bias ? g.n : 0}, {1}},
               scales("row_scale", g.row_scale, row_scale_form(g), g.m, g.batch),
               scales("column_scale", g.column_scale, column_scale_form(g), g.n, g.batch)},
        c(matrix("the output", g.c, g.problem.out_dtype, g.m, g.n, g.batch, g.c_strides)) {}

  static Tensor matrix(const char* name, const void* data, tw_dtype dtype, int64_t rows,
                       int64_t columns, int64_t batch, const tw_strides& strides) {
    return {
        name, data, dtype, 3, {rows, columns, batch}, {strides.row, strides.column, strides.batch}};
  }

  static Tensor scales(const char* name, const float* data, u8 form, int64_t length,
                       int64_t batch) {
    length = !data ? 0 : form & kOneScale ? 1 : length;
    return {name, data, TW_F32, 2, {length, form & kBatchedScale ? batch : 1}, {1, length}};
  }

  const Tensor& a() const { return inputs[0]; }
  const Tensor& b() const { return inputs[1]; }

  static constexpr int kInputs = 5;
  Tensor inputs[kInputs];
  Tensor c;
};

// A matrix is laid out along its unit stride, or else its smaller one. A vector fits either way.
inline bool lies_as(const Tensor& matrix, bool column_major) {
  if (matrix.lengths[0] <= 1 || matrix.lengths[1] <= 1 || matrix.empty()) return true;
  const int64_t along = matrix.strides[!column_major], across = matrix.strides[column_major];
  return along == 1 || (across != 1 && std::abs(along) <= std::abs(across));
}

// A matrix as `count` lines of `length` elements, `pitch` apart. Strides that nothing uses are
// replaced, so that they never stand in the way of a vector.
struct Lines {
  Lines(const Tensor& matrix, bool by_columns)
      : data(const_cast<void*>(matrix.data)),
        column_major(by_columns),
        dtype(matrix.dtype),
        element_bytes(size_of(matrix.dtype)),
        count(matrix.lengths[by_columns]),
        length(matrix.lengths[!by_columns]),
        step(length > 1 ? matrix.strides[!by_columns] : 1),
        pitch(count > 1 ? matrix.strides[by_columns] : (length + 15) & ~15),
        batch_stride(matrix.lengths[2] > 1 ? matrix.strides[2] : 0),
        matrices(batch_stride ? matrix.lengths[2] : 1) {}

  // In elements: what the address and the strides are all multiples of.
  int64_t alignment() const {
    const uint64_t start = reinterpret_cast<uintptr_t>(data) / element_bytes;
    return step == 1 && pitch >= length ? alignment_of(start | pitch | batch_stride) : 1;
  }

  MatrixArg along_rows() const { return {data, pitch, step, batch_stride}; }
  MatrixArg arg() const { return column_major ? transposed(along_rows()) : along_rows(); }

  // The same lines in a buffer of their own, each starting on a cache line unless they are tiny.
  Lines packed_at(void* buffer) const {
    const int64_t grain = (length * element_bytes < 64 ? 16 : 128) / element_bytes;
    Lines packed = *this;
    packed.data = buffer;
    packed.step = 1;
    packed.pitch = ceil_div(length, grain) * grain;
    packed.batch_stride = matrices > 1 ? count * packed.pitch : 0;
    return packed;
  }

  void* data;
  bool column_major;
  tw_dtype dtype;
  int element_bytes;
  int64_t count, length, step, pitch, batch_stride, matrices;
};

}  // namespace tw::host

// The inputs of an epilogue that a spec declares. The host fills these very structs.
#ifndef TILEWRIGHT_DEVICE_EPILOGUE_ARGS_HPP
#define TILEWRIGHT_DEVICE_EPILOGUE_ARGS_HPP

#include "tilewright/device/index_space.hpp"

namespace tw {

constexpr int kMaxEpilogueInputs = 8;

// Rows and columns are the kernel's own: it writes along rows. Strides count elements.
struct EpilogueInput {
  union {
    const void* data;
    double value;  // of a scalar
  };
  i64 row_strides[4];  // along each of EpilogueArgs::rows, and then along what they leave
  i64 column_stride, batch_stride;
  u32 alignment;  // in bytes, of the start of every row; 0 unless the columns lie together
};

struct EpilogueArgs {
  Divisor rows[3];  // where a row is a pixel, the lengths along w, h and d
  EpilogueInput inputs[kMaxEpilogueInputs];
  u32 matrices_take_vectors;  // whether each has an alignment of 16 bytes
};

// The argument of a kernel that applies a Formula, which the generator writes from the spec.
template <class Args, class Applied = void>
struct WithEpilogue : Args {
  using Formula = Applied;
  alignas(alignof(Args)) EpilogueArgs epilogue;
};

}  // namespace tw

#endif

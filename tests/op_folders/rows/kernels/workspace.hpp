// The workspace holds a factor for each column, then a partial sum for each row and split.
#pragma once

#include "tilewright/device/convert.hpp"

namespace tw::rows {

template <class Arguments>
TW_DEVICE float* factors_of(const Arguments& args) {
  return static_cast<float*>(args.workspace);
}

template <class Arguments>
TW_DEVICE float* partials_of(const Arguments& args, i64 row) {
  return factors_of(args) + args.columns + row * args.splits;
}

}  // namespace tw::rows

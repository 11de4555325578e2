#pragma once

#include "tilewright/device/platform.hpp"

namespace tw {

struct DoublingArgs {
  i64 first_block;
  const float* from;
  float* to;
  i64 elements;
};

}  // namespace tw

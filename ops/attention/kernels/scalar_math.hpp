// Functions of one number that attention's kernels need.
#ifndef TILEWRIGHT_ATTENTION_SCALAR_MATH_HPP
#define TILEWRIGHT_ATTENTION_SCALAR_MATH_HPP

#include "tilewright/device/activation.hpp"

namespace tw::attention {

TW_DEVICE float absolute(float x) { return larger(x, -x); }
TW_DEVICE float exponential(float x) { return exp2_fast(kLog2OfE * x); }

// Of a positive, normal number, by the series of 2 artanh((m - 1) / (m + 1)) for its mantissa m.
TW_DEVICE float natural_log(float x) {
  const u32 bits = bit_cast<u32>(x);
  const int exponent = static_cast<int>(bits - 0x3f3504f3) >> 23;
  const float m = bit_cast<float>(bits - (static_cast<u32>(exponent) << 23));
  const float t = (m - 1) * reciprocal_fast(m + 1), s = t * t;
  const float series = 2 * t * (1 + s * (1.f / 3 + s * (1.f / 5 + s * (1.f / 7))));
  return x != x ? x : exponent * 0.6931471806f + series;
}

}  // namespace tw::attention

#endif

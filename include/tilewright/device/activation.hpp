// Activation functions, written out because the device headers use no math library.
#ifndef TILEWRIGHT_DEVICE_ACTIVATION_HPP
#define TILEWRIGHT_DEVICE_ACTIVATION_HPP

#include "tilewright/device/convert.hpp"

namespace tw {

constexpr float kLog2OfE = 1.4426950409f;

template <class Real>
TW_DEVICE Real relu(Real x) {
  return x < 0 ? 0 : x;  // NaN stays NaN
}

// The erf form. The tail of the normal distribution is formula 26.2.17 of Abramowitz and Stegun,
// which is within 7.5e-8.
TW_DEVICE float gelu(float x) {
  const float t = reciprocal_fast(1 + 0.2316419f * (x < 0 ? -x : x));
  const float series =
      t * (0.319381530f +
           t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
  const float tail = 0.3989422804f * exp2_fast(-0.5f * kLog2OfE * x * x) * series;
  return x * (x < 0 ? tail : 1 - tail);
}

TW_DEVICE float exponential(float x) { return exp2_fast(kLog2OfE * x); }
TW_DEVICE float sigmoid(float x) { return reciprocal_fast(1 + exp2_fast(-kLog2OfE * x)); }
TW_DEVICE float silu(float x) { return x * sigmoid(x); }

// x (1 + tanh(y)) / 2 is x sigmoid(2 y).
TW_DEVICE float gelu_tanh(float x) {
  return x * sigmoid(x * (1.5957691216f + 0.0713548163f * x * x));
}

// Near zero the quotient would cancel, so Taylor's series takes over.
TW_DEVICE float hyperbolic_tangent(float x) {
  const float s = x * x;
  const float series = 1 + s * (-1.f / 3 + s * (2.f / 15 + s * (-17.f / 315 + s * (62.f / 2835))));
  return s < 0.0625f ? x * series : 2 * sigmoid(2 * x) - 1;
}

// These two give NaN if either value is NaN. A vendor layer may have a faster form for f32.
template <class Real>
TW_DEVICE Real maximum(Real a, Real b) {
  return a > b || a != a ? a : b;
}

template <class Real>
TW_DEVICE Real minimum(Real a, Real b) {
  return a < b || a != a ? a : b;
}

template <class Real>
TW_DEVICE Real absolute(Real x) {
  return x <= 0 ? 0 - x : x;
}

}  // namespace tw

#endif

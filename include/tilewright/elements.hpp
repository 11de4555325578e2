// Element types for host code, as they lie in device memory.
#ifndef TILEWRIGHT_ELEMENTS_HPP
#define TILEWRIGHT_ELEMENTS_HPP

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tilewright/problems.h"

namespace tw {

// What the largest exponent, or negative zero, stands for.
enum class Specials { ieee, one_nan_per_sign, negative_zero_is_nan };

// Converts to and from double, to nearest even. What is too large becomes infinity, or else NaN.
template <class Bits, int Mantissa, int Bias, Specials Kind>
struct SmallFloat {
  SmallFloat() = default;

  explicit SmallFloat(double value) {
    const double size = std::fabs(value);
    double code = size * 2;  // zero, infinity and NaN stay what they are
    if (std::isfinite(size) && size > 0) {
      const int exponent = std::max(std::ilogb(size), 1 - Bias);
      code = std::nearbyint(std::ldexp(size, Mantissa - exponent)) +
             ((exponent + Bias - 1) << Mantissa);
    }
    if (code <= kLargest) {
      bits = static_cast<Bits>(code);
    } else {
      bits = Kind == Specials::ieee && std::isnan(value) ? kSign - 1 : kLargest + 1;
    }
    if (std::signbit(value) && (bits || Kind != Specials::negative_zero_is_nan)) bits |= kSign;
  }

  operator double() const {
    const int code = bits & (kSign - 1), exponent = code >> Mantissa;
    const int fraction = code & ((1 << Mantissa) - 1);
    double size = std::ldexp(fraction + (exponent ? 1 << Mantissa : 0),
                             std::max(exponent, 1) - Bias - Mantissa);
    if (code > kLargest) size = Kind == Specials::ieee && fraction == 0 ? INFINITY : NAN;
    if (Kind == Specials::negative_zero_is_nan && bits == kSign) size = NAN;
    return bits & kSign ? -size : size;
  }

  Bits bits;

 private:
  static constexpr int kSign = 1 << (8 * sizeof(Bits) - 1);
  static constexpr int kLargest =
      kSign - 1 - (Kind == Specials::ieee ? 1 << Mantissa : Kind == Specials::one_nan_per_sign);
};

using index_t = int32_t;
using long_index_t = int64_t;
using half_t = SmallFloat<uint16_t, 10, 15, Specials::ieee>;
using bhalf_t = SmallFloat<uint16_t, 7, 127, Specials::ieee>;
using f8_ocp_t = SmallFloat<uint8_t, 3, 7, Specials::one_nan_per_sign>;
using bf8_ocp_t = SmallFloat<uint8_t, 2, 15, Specials::ieee>;
using f8_fnuz_t = SmallFloat<uint8_t, 3, 8, Specials::negative_zero_is_nan>;
using bf8_fnuz_t = SmallFloat<uint8_t, 2, 16, Specials::negative_zero_is_nan>;

// A float that is multiplied with a 10-bit mantissa.
struct tf32_t {
  tf32_t() = default;
  explicit tf32_t(double value) : value(static_cast<float>(value)) {}
  operator double() const { return value; }
  float value;
};

constexpr tw_dtype dtype_of(double) { return TW_F64; }
constexpr tw_dtype dtype_of(float) { return TW_F32; }
constexpr tw_dtype dtype_of(tf32_t) { return TW_TF32; }
constexpr tw_dtype dtype_of(half_t) { return TW_F16; }
constexpr tw_dtype dtype_of(bhalf_t) { return TW_BF16; }
constexpr tw_dtype dtype_of(f8_ocp_t) { return TW_F8_OCP; }
constexpr tw_dtype dtype_of(bf8_ocp_t) { return TW_BF8_OCP; }
constexpr tw_dtype dtype_of(f8_fnuz_t) { return TW_F8_FNUZ; }
constexpr tw_dtype dtype_of(bf8_fnuz_t) { return TW_BF8_FNUZ; }
constexpr tw_dtype dtype_of(int8_t) { return TW_I8; }
constexpr tw_dtype dtype_of(uint8_t) { return TW_U8; }
constexpr tw_dtype dtype_of(int32_t) { return TW_I32; }
constexpr tw_dtype dtype_of(int64_t) { return TW_I64; }
template <class Other>
tw_dtype dtype_of(Other) = delete;

}  // namespace tw

#endif

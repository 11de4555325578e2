// Widens f8 to f16 or bf16, which is exact, and keeps NaN.
#ifndef TILEWRIGHT_DEVICE_ARCH_FLOAT8_PAIRS_HPP
#define TILEWRIGHT_DEVICE_ARCH_FLOAT8_PAIRS_HPP

#include "tilewright/device/convert.hpp"

namespace tw {

template <class T>
TW_DEVICE u32 widen_float8_pair(u16 codes) {
#if TW_SM89 || TW_SM90_OR_LATER
  u32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(codes));
  if constexpr (kSame<T, f16>) return halves;
  return round_pair<T>(widen(f16{u16(halves)}), widen(f16{u16(halves >> 16)}));
#else
#if TW_CDNA >= 3 && !defined(TW_EMULATED)
  const auto wide = __builtin_amdgcn_cvt_pk_f32_fp8(codes, false);
#else
  const float wide[] = {widen(f8{u8(codes)}), widen(f8{u8(codes >> 8)})};
#endif
  if constexpr (kSame<T, f16>) return round_pair<T>(wide[0], wide[1]);
  return bit_cast<u32>(float{wide[0]}) >> 16 | (bit_cast<u32>(float{wide[1]}) & 0xffff0000);
#endif
}

// Values that have the type already pass as they are.
template <class T, class Stored, int Count>
TW_DEVICE Array<T, Count> widen_all(const Array<Stored, Count>& values) {
  if constexpr (kSame<T, Stored>) {
    return values;
  } else {
    static_assert(kSame<Stored, f8> && kOneOf<T, f16, bf16>);
    const auto words = bit_cast<Array<u32, Count / 4>>(values);
    Array<u32, Count / 2> pairs;
    for_each<Count / 2>(
        [&](int i) { pairs[i] = widen_float8_pair<T>(words[i / 2] >> i % 2 * 16); });
    return bit_cast<Array<T, Count>>(pairs);
  }
}

}  // namespace tw

#endif

// The vendor layer for widening two 8-bit floats at once, to f16 or bf16. It is exact.
#ifndef TILEWRIGHT_DEVICE_ARCH_FLOAT8_PAIR_HPP
#define TILEWRIGHT_DEVICE_ARCH_FLOAT8_PAIR_HPP

#include "tilewright/device/arch/pairs.hpp"

namespace tw {

// The codes are the target's E4M3, or OCP's if it has none. The first lies in the low byte.
template <class T>
TW_DEVICE u32 widen_float8_pair(u16 codes) {
  constexpr bool kHalf = kSame<T, f16>;
#if defined(TW_NVIDIA) && (TW_SM89 || TW_SM90_OR_LATER)
  u32 pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
  if constexpr (kHalf) return pair;
  const auto halves = bit_cast<Array<f16, 2>>(pair);
  return __byte_perm(bit_cast<u32>(widen(halves[0])), bit_cast<u32>(widen(halves[1])), 0x7632);
#else
  // The fields move to T's, and a product corrects the bias.
  constexpr u32 kBiasFactor = kHalf ? 0x5c00 - 0x400 * kFnuz : 0x7b80 - 0x80 * kFnuz;
  const u32 top = (codes & 0xffu) << 8 | (codes & 0xff00u) << 16, size = top & 0x7f007f00;
  const u32 is_nan = (kFnuz ? top & ~(size + 0x7f007f00) : size + 0x01000100) & 0x80008000;
  const u32 fields = (top & 0x80008000) | size >> (kHalf ? 1 : 4) | (is_nan >> 9) * 0x1ff;
  return multiply_pairs<T>(fields, kBiasFactor * 0x10001);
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

// From a word of codes to pairs of f16 or bf16, exactly. An integer goes into the mantissa of a
// power of two, which is then subtracted. A small float's fields go into those of the wide one, and
// a product corrects the bias. (Kim and others, "Who says elephants can't run", 2022; Marlin.)
#ifndef TILEWRIGHT_SCALED_WIDEN_HPP
#define TILEWRIGHT_SCALED_WIDEN_HPP

#include "tilewright/device/arch/pairs.hpp"

namespace tw::scaled {

// The power of two at which T's last place is 1.
template <class T>
constexpr u32 kUnitPair = kSame<T, f16> ? 0x64006400 : 0x43004300;

// What widen_uint4 adds for a zero point. It is exact for every byte.
template <class T>
TW_DEVICE u32 uint4_offset(u32 zero) {
  return in_both_halves<T>(f32((kSame<T, f16> ? 1024 : 128) + 15 - i32(zero)));
}

// Nibbles `pair` and `pair + 4`, less the zero point. The mask gives -(unit + 15 - nibble).
template <class T>
TW_DEVICE u32 widen_uint4(u32 word, int pair, u32 offset) {
  return add_pairs<T>(masked_xor(word >> 4 * pair, 0x000f000f, kUnitPair<T> | 0x800f800f), offset);
}

// Bytes `pair` and `pair + 2`. bf16 has room for seven bits, so there the sign is taken apart.
template <class T>
TW_DEVICE u32 widen_int8(u32 word, int pair) {
  word >>= 8 * pair;
  if constexpr (kSame<T, f16>) {
    constexpr u32 kBiased = kUnitPair<T> | 0x00800080;
    return add_pairs<T>(masked_xor(word, 0x00ff00ff, kBiased), kBiased | 0x80008000);
  } else {
    return add_pairs<T>(masked_xor(word, 0x007f007f, kUnitPair<T>),
                        masked_xor(word, 0x00800080, kUnitPair<T> | 0x80008000));
  }
}

// The factor with which widen_e2m1 gives the codes' own values: 2^14, or 2^126.
template <class T>
constexpr u32 kE2m1Factor = kSame<T, f16> ? 0x74007400 : 0x7e807e80;

// Nibbles `pair` and `pair + 4`.
template <class T>
TW_DEVICE u32 widen_e2m1(u32 word, int pair, u32 factor) {
  if constexpr (kSame<T, f16>) {
    const u32 top = word << (12 - 4 * pair);
    return multiply_pairs<T>((top & 0x80008000) | (top >> 3 & 0x0e000e00), factor);
  } else {
    // One product copies a nibble to the sign's place and to the magnitude's.
    const int shift = pair % 2 * 4;
    const u32 nibbles = word >> pair / 2 * 8 & 0x000f000f << shift;
    return multiply_pairs<T>(nibbles * (0x1040u >> shift) & 0x81c081c0, factor);
  }
}

// The bits of an E8M0 scale as bf16. 0 is a subnormal there, and 255 is NaN.
TW_DEVICE u32 e8m0_as_bf16(u32 code) { return code << 7 | (code == 0 || code == 255 ? 0x40 : 0); }

// Bytes `pair` and `pair + 2` of OCP's E4M3, as f16.
TW_DEVICE u32 widen_e4m3(u32 word, int pair) {
  const u32 top = word << (8 - 8 * pair), magnitude = top >> 1 & 0x3f803f80;
  const u32 is_nan = (magnitude + 0x00800080) & 0x40004000;
  return multiply_pairs<f16>((top & 0x80008000) | magnitude | is_nan, 0x5c005c00);
}

}  // namespace tw::scaled

#endif

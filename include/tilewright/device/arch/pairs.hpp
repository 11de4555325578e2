// The vendor layer for words that hold two values of f16 or of bf16, as packed weights widen to.
#ifndef TILEWRIGHT_DEVICE_ARCH_PAIRS_HPP
#define TILEWRIGHT_DEVICE_ARCH_PAIRS_HPP

#include "tilewright/device/convert.hpp"

namespace tw {

#if defined(TW_NVIDIA)

// (word & mask) ^ flip. Left to itself, nvcc spends an instruction on each constant.
TW_DEVICE u32 masked_xor(u32 word, u32 mask, u32 flip) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(mask), "r"(flip));
  return word;
}

// a * b + c in each half. NVIDIA rounds to nearest; elsewhere the result must be exact in T.
template <class T>
TW_DEVICE u32 multiply_add_pairs(u32 a, u32 b, u32 c) {
  if constexpr (kSame<T, f16>) {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  }
  return a;
}

#else

TW_DEVICE u32 masked_xor(u32 word, u32 mask, u32 flip) { return (word & mask) ^ flip; }

template <class T>
TW_DEVICE u32 multiply_add_pairs(u32 a, u32 b, u32 c) {
#if !defined(TW_EMULATED)
  if constexpr (kSame<T, f16>) {
    using Pair = Native<_Float16, 2>;
    return bit_cast<u32>(bit_cast<Pair>(a) * bit_cast<Pair>(b) + bit_cast<Pair>(c));
  }
#endif
  const auto half = [=](int shift) {
    const auto value = [=](u32 pair) { return widen(T{static_cast<u16>(pair >> shift)}); };
    const f32 exact = value(a) * value(b) + value(c);
    return kSame<T, f16> ? u32{round_to_f16(exact).bits} : bit_cast<u32>(exact) >> 16;
  };
  return half(0) | half(16) << 16;
}

#endif

template <class T>
TW_DEVICE u32 add_pairs(u32 a, u32 b) {
  return multiply_add_pairs<T>(a, kSame<T, f16> ? 0x3c003c00 : 0x3f803f80, b);
}

template <class T>
TW_DEVICE u32 multiply_pairs(u32 a, u32 b) {
  return multiply_add_pairs<T>(a, b, 0x80008000);
}

template <class T>
TW_DEVICE u32 in_both_halves(f32 value) {
  return round_pair<T>(value, value);
}

}  // namespace tw

#endif

// The vector ALUs as an MMA atom, for types and targets without a matrix instruction.
#ifndef TILEWRIGHT_DEVICE_TILE_VECTOR_ATOM_HPP
#define TILEWRIGHT_DEVICE_TILE_VECTOR_ATOM_HPP

#include "tilewright/device/arch/lane_map.hpp"
#include "tilewright/device/convert.hpp"

namespace tw {

// The lanes form a grid eight wide, and each holds one accumulator of it.
template <class T>
struct VectorAtom : AtomTraits {
  static constexpr bool kOnMatrixUnit = false;
  static constexpr bool kPacked = kSame<T, i8>;  // four elements to a dot product
  static constexpr int kRows = kWaveSize / 8, kColumns = 8;
  static constexpr int kDepth = sizeof(T) == 2 ? 4 : 16 / sizeof(T);
  static constexpr int kIssues = kPacked ? kDepth / 4 : kDepth;

  using Element = T;
  using Down = LaneMap<1, kRows, 8>;
  using Across = LaneMap<1, 8, 1>;
  using Accumulators = Array<Accumulator<T>, 1>;
  using Fragment = Array<Accumulator<T>, kIssues>;

  template <bool IsB>
  static TW_HOST_DEVICE constexpr u32 fragment_row(u32 lane) {
    return IsB ? lane % 8 : lane / 8;
  }

  template <bool IsB>
  static TW_HOST_DEVICE constexpr u32 fragment_byte(u32) {
    return 0;
  }

  template <bool Transposed, class At>
  static TW_DEVICE Fragment load(At at) {
    const auto stored = load_aligned<Array<Choose<kPacked, i32, T>, kIssues>>(at(0));
    Fragment fragment;
    TW_UNROLL
    for (int i = 0; i < kIssues; ++i) fragment[i] = widen(stored[i]);
    return fragment;
  }

  static TW_DEVICE void multiply(Accumulators& acc, const Fragment& a, const Fragment& b,
                                 int issue) {
    if constexpr (kPacked) {
      acc[0] = dot4(a[issue], b[issue], acc[0]);
    } else {
      acc[0] += a[issue] * b[issue];
    }
  }
};

}  // namespace tw

#endif

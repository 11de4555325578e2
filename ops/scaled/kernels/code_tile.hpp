// One K step of 16 rows in a wave's registers, still as codes, and the operands made from them.
//
// The kernels compute the transposed product, with the weights as A. A lane's accumulators then lie
// in the very rows whose codes and scales it holds.
#ifndef TILEWRIGHT_SCALED_CODE_TILE_HPP
#define TILEWRIGHT_SCALED_CODE_TILE_HPP

#include "scaled/kernels/layout.hpp"
#include "scaled/kernels/widen.hpp"
#include "tilewright/device/tile/mma.hpp"

namespace tw::scaled {

#if defined(TW_AMD)
// AMD's instructions give a lane one column, so the operands change places.
template <class Atom>
struct WeightAtom : Atom {
  using Down = typename Atom::Across;
  using Across = typename Atom::Down;

  static TW_DEVICE void multiply(typename Atom::Accumulators& acc, const typename Atom::Fragment& a,
                                 const typename Atom::Fragment& b, int issue) {
    Atom::multiply(acc, b, a, issue);
  }
};
#else
template <class Atom>
using WeightAtom = Atom;
#endif

// Atom has 16 rows. For an f8 format its type is f8, or f16 on a target without f8 instructions.
template <Format F, class Atom>
struct CodeTile {
  using L = Layout<F>;
  using T = typename Atom::Element;
  using Chunk = Array<u32, 4>;
  static constexpr int kRows = 16 / Atom::Down::kGroups;  // of a lane
  static constexpr int kPieces = TW_RDNA == 3 ? 4 : TW_RDNA == 4 ? 2 : 1;

  Chunk chunks[kRows][L::kHalves][kPieces];
  u32 words[kRows];

  static TW_DEVICE u32 row_of(int r) { return Atom::Down::at(lane_index(), r); }
  static TW_DEVICE u32 piece_of(int p) {
    return kNvidiaOrder ? lane_index() % 4 : lane_index() / 16 % (4 / kPieces) + 4 / kPieces * p;
  }

  // chunk_at(row, piece, half) gives the address of 16 bytes.
  template <class ChunkAt>
  TW_DEVICE void load_chunks(ChunkAt chunk_at) {
    for_each<kRows * L::kHalves * kPieces>([&](int i) {
      const int r = i / kPieces / L::kHalves, half = i / kPieces % L::kHalves, p = i % kPieces;
      chunks[r][half][p] = load_aligned<Chunk>(chunk_at(row_of(r), piece_of(p), half));
    });
  }

  // From a block in global memory or in LDS.
  TW_DEVICE void load(const u8* block, u32 first_row) {
    load_chunks([&](u32 row, u32 piece, u32 half) {
      return block + L::chunk_offset(first_row + row, piece, half);
    });
    for_each<L::kNibbles ? kRows : 0>([&](int r) {
      words[r] = load_aligned<u32>(block + L::word_offset(first_row + row_of(r)));
    });
  }

  // Of a 4-bit format's row, at that place of the step.
  TW_DEVICE f32 scale(int r, int k) const {
    if (F == Format::w4a16_g128) return bit_cast<f32>(words[r] & ~0xffu);
    return bit_cast<f32>(e8m0_as_bf16(words[r] >> k / 32 * 8 & 255) << 16);
  }

  // Depth of the step from `k` on, which is a constant. With Scaled, a 4-bit format's scales are
  // multiplied in: that is exact for mxfp4 in bf16, and rounds w4a16_g128, which only NVIDIA can.
  // f8 permutes K, so x must pass through here too, as B.
  template <int Depth, bool Scaled = false, bool IsB = false>
  TW_DEVICE Operand<Atom, 16, Depth, IsB> operand(int k) const {
    static_assert(!Scaled || (F == Format::mxfp4 ? kSame<T, bf16> : kNvidiaOrder && L::kNibbles));
    constexpr int kWords = sizeof(typename Atom::Fragment) / 4 / kRows;  // of a row, in a fragment
    constexpr int kCount = Depth / Atom::kDepth * kWords;
    constexpr bool kScalesE2m1 = Scaled && F == Format::mxfp4;
    const int first = k / Atom::kDepth * kWords;

    // A scale from 2^-126 to 2 fits into the factor that corrects the bias. Others are rare.
    bool fits = true;
    for_each<kScalesE2m1 ? kRows : 0>(
        [&](int r) { fits &= !((words[r] - 0x01010101) & 0x80808080); });
    u32 values[kRows][kCount];
    for_each<kRows * kCount>([&](int n) {
      const int r = n / kCount, i = n % kCount;
      values[r][i] = word_at<Scaled>(r, first + i, kScalesE2m1 && fits ? words[r] : 0x7f7f7f7f);
    });
    if (!fits) {
      for_each<kRows * kCount>([&](int n) {
        const int r = n / kCount, i = n % kCount;
        const u32 code = words[r] >> (first + i) / (4 * kPieces) * 8 & 255;
        values[r][i] = multiply_pairs<bf16>(values[r][i], e8m0_as_bf16(code) * 0x10001);
      });
    }

    Operand<Atom, 16, Depth, IsB> result;
    for_each<Depth / Atom::kDepth>([&](int deep) {
      Array<u32, kRows * kWords> fragment;
      for_each<kRows * kWords>([&](int n) {
        fragment[n] =
            values[IsB ? n / kWords : n % kRows][deep * kWords + (IsB ? n % kWords : n / kRows)];
      });
      result.fragments[deep][0] = bit_cast<typename Atom::Fragment>(fragment);
    });
    return result;
  }

 private:
  // Word i of the lane's share of a row. Four in turn come from each of its pieces.
  template <bool Scaled>
  TW_DEVICE u32 word_at(int r, int i, u32 exponents) const {
    const int group = i / (4 * kPieces), p = i / 4 % kPieces, pair = i % 4;
    if constexpr (kSame<T, f8>) {
      return chunks[r][group][p][pair];
    } else if constexpr (L::kFloat8) {
      return widen_e4m3(chunks[r][i / (8 * kPieces)][i / 8 % kPieces][i / 2 % 4], i % 2);
    } else if constexpr (F == Format::w8a16) {
      return widen_int8<T>(chunks[r][group / 2][p][group % 2 * 2 + pair / 2], pair % 2);
    } else if constexpr (F == Format::mxfp4) {
      const u32 factor =
          (exponents >> 8 * group & 255) * 0x00800080 + (kE2m1Factor<T> - 0x3f803f80);
      return widen_e2m1<T>(chunks[r][0][p][group], pair, factor);
    } else {
      const u32 steps =
          widen_uint4<T>(chunks[r][0][p][group], pair, uint4_offset<T>(words[r] & 255));
      return Scaled ? multiply_pairs<T>(steps, in_both_halves<T>(scale(r, 0))) : steps;
    }
  }
};

}  // namespace tw::scaled

#endif

// One wave's share of a product with packed weights, on MFMA, WMMA or mma.sync: Tiles times 16 of
// the weights' rows by Columns rows of x. Codes go from global memory straight to registers.
#ifndef TILEWRIGHT_SCALED_WAVE_PRODUCT_HPP
#define TILEWRIGHT_SCALED_WAVE_PRODUCT_HPP

#include "scaled/kernels/code_tile.hpp"

namespace tw::scaled {

template <Format F, class Atom, int Tiles, int Columns>
struct WaveProduct {
  using L = Layout<F>;
  using Codes = CodeTile<F, Atom>;
  using Tile = RegisterTile<Atom, 16, Columns>;
  static_assert(4 % Tiles == 0, "a wave's rows lie in one panel");

  // Scales multiply the sums of the depth that shares them, so no weight is rounded. Those of
  // mxfp4 change every 32, and go into bf16 weights, which hold the product exactly. RDNA3 lacks
  // the registers for that.
  static constexpr bool kScaledCodes =
      F == Format::mxfp4 && kSame<typename Atom::Element, bf16> && TW_RDNA != 3;
  static constexpr bool kScaledSums = !L::kRowScales && !kScaledCodes;
  static constexpr int kScaleDepth = F == Format::mxfp4 ? 32 : kStepDepth;
  static constexpr int kSlice = L::kFloat8 ? larger(64, Atom::kDepth) : 32;

  // What a wave needs of the weights for one K step.
  struct Step {
    Codes codes[Tiles];
    f32 block_scale;

    // Rows past the last panel repeat it, and their sums are dropped.
    TW_DEVICE void load(const PackedWeight<F>& weight, i64 row, u32 step) {
      const u32 panel = smaller<i64>(row / kPanelRows, weight.panels - 1);
      const u8* block = weight.block(panel, step);
      in_global<16>(block), in_global<16>(block + L::kBlockBytes - 16);
      for_each<Tiles>([&](int t) { codes[t].load(block, u32(row) % kPanelRows + 16 * t); });
      if (F == Format::f8_block128) block_scale = *in_global<4>(weight.block_scale(panel, step));
    }
  };

  Tile acc[Tiles];

  // `x` is a corner of an LdsTile, and for f8_block128 `x_scales` holds the scale of each row.
  template <class Corner>
  TW_DEVICE void add(const Step& step, const Corner& x, const f32* x_scales) {
    Tile part[Tiles]{};
    for_each<kStepDepth / kSlice>([&](int slice) {
      const int k = slice * kSlice;
      const auto right = operand_of(x.from(0, k));
      for_each<Tiles>([&](int t) {
        const auto left = step.codes[t].template operand<kSlice, kScaledCodes>(k);
        mma(kScaledSums ? part[t] : acc[t], left, right);
        if (!kScaledSums || (k + kSlice) % kScaleDepth != 0) return;
        acc[t] = Tile::from_lane_grid([&](int r, int c) {
          const f32 scale = F == Format::f8_block128
                                ? step.block_scale * *in_lds<4>(x_scales + Tile::column(c))
                                : step.codes[t].scale(r, k);
          return acc[t].get(r, c) + part[t].get(r, c) * scale;
        });
        part[t] = {};
      });
    });
  }

 private:
  template <class Corner>
  static TW_DEVICE auto operand_of(const Corner& x) {
    OperandB<Atom, Columns, kSlice> operand;
    if constexpr (L::kFloat8) {
      for_each<Columns / 16>([&](int j) {
        Codes codes;
        codes.load_chunks([&](u32 row, u32 piece, u32 half) {
          const u32 byte = x.k + (half * 64 + piece * 16) % kSlice;
          return in_lds<16>(x.bytes + Corner::Tile::Layout::offset(x.row + row, 16 * j, byte));
        });
        const auto slice = codes.template operand<kSlice, false, true>(0);
        for_each<kSlice / Atom::kDepth>(
            [&](int deep) { operand.fragments[deep][j] = slice.fragments[deep][0]; });
      });
    } else {
      load(operand, x);
    }
    return operand;
  }
};

}  // namespace tw::scaled

#endif

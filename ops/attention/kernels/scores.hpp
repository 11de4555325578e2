// What happens to q @ k.T ahead of the softmax: the scale, the soft cap and the bias.
#ifndef TILEWRIGHT_ATTENTION_SCORES_HPP
#define TILEWRIGHT_ATTENTION_SCORES_HPP

#include "tilewright/device/activation.hpp"
#include "tilewright/device/tile/register_tile.hpp"

namespace tw::attention {

// After `apply`, a score is unit() times the tile's value. The softmax folds that positive factor
// into its exponential, so a plain scale costs nothing.
struct ScoreScale {
  float scale, softcap;

  // A scale of 0 is the usual one, and a cap of 0 is none.
  TW_DEVICE ScoreScale(float given, float cap, i64 head_size)
      : scale(given != 0 ? given : 1 / square_root(static_cast<float>(head_size))),
        softcap(cap < infinity() ? cap : 0) {}

  TW_DEVICE float unit() const { return softcap > 0 ? softcap : absolute(scale); }

  template <class Tile>
  TW_DEVICE void apply(Tile& products) const {
    // On gfx908, clang 22 crashes on accumulation registers that pass through a run of branches.
    if constexpr (TW_CDNA == 1) {
      products = map([](float x) { return bit_cast<float>(opaque(bit_cast<u32>(x))); }, products);
    }
    if ((softcap == 0) & (scale > 0)) return;
    if (softcap > 0) {
      const float inner = scale * reciprocal_fast(softcap);
      products = map([=](float x) { return tangent(x, inner); }, products);
    } else {
      products = map([](float x) { return -x; }, products);
    }
  }

 private:
  // tanh(x * factor), to 2e-5 of itself, in half the instructions of a correctly rounded one.
  static TW_DEVICE float tangent(float x, float factor) {
    const float far = 1 - 2 * reciprocal_fast(1 + exp2_fast(x * (2 * kLog2OfE * factor)));
    return absolute(x * factor) < 0x1p-7f ? x * factor : far;
  }
};

// A matrix with any strides, 0 among them, and at least one row and one column.
template <class T>
struct Bias {
  const T* data;
  i64 row_stride, column_stride;
  int rows, columns;

  TW_DEVICE Bias(const T* first, i64 down, i64 across, int height, int width)
      : data(first), row_stride(down), column_stride(across), rows(height), columns(width) {}

  // scores * unit + bias, for the tile at that corner. Minus infinity hides even a NaN. Places
  // outside the matrix get its nearest value.
  template <class Tile>
  TW_DEVICE void add_to(Tile& scores, float unit, int first_row, int first_column) const {
    const auto add = [&](auto offset_of) {
      scores = Tile::from_lane_grid([&](int r, int c) {
        const T* row = data + smaller(first_row + Tile::row(r), rows - 1) * row_stride;
        const float bias = widen(*in_global<sizeof(T)>(row + offset_of(c)));
        return bias == -infinity() ? bias : scores.get(r, c) * unit + bias;
      });
    };
    const int own = first_column + Tile::column(0);
    if (column_stride == 1 && first_column + Tile::kColumns <= columns) {
      add([&](int c) { return i64{own} + Tile::Across::at(0, c); });
    } else {
      add([&](int c) {
        return smaller<int>(own + Tile::Across::at(0, c), columns - 1) * column_stride;
      });
    }
  }
};

}  // namespace tw::attention

#endif

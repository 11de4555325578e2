// Weights of the activations' type, as each of the two kernels loads and multiplies them.
// packed_weights.hpp has the same for quantised ones.
#ifndef TILEWRIGHT_GROUPED_DENSE_WEIGHTS_HPP
#define TILEWRIGHT_GROUPED_DENSE_WEIGHTS_HPP

#include "grouped/kernels/grouped_product.hpp"
#include "tilewright/device/tiles.hpp"

namespace tw::grouped {

// For the portable kernel. A Tile is one K step of half of the block's columns.
template <class Config, Major Along>
struct DenseWeights {
  using Atom = typename Config::Atom;
  static constexpr int kDepth = Config::kTileK;
  static constexpr bool kTransposesSums = false;
  using Tile = LdsTile<Atom, Config::kTileN / 2, kDepth, Along>;
  using Sums = RegisterTile<Atom, Config::kWaveRows, Config::kWaveColumns>;

  const typename Atom::Element* data;
  i64 group_stride, column_stride, k_stride;

  template <int Threads>
  TW_DEVICE auto start_load(Tile& tile, const Columns& columns, u32 step, u32 k) const {
    const auto* first = data + columns.group * group_stride;
    if constexpr (Along == Major::k) {
      const GlobalMatrix matrix(first, columns.end, k, column_stride);
      return tw::start_load<Threads>(tile, matrix.from(columns.first, step * kDepth));
    } else {
      const GlobalMatrix matrix(first, k, columns.end, k_stride);
      return tw::start_load<Threads>(tile, matrix.from(step * kDepth, columns.first));
    }
  }

  // The wave's share of both halves, from `column` on.
  template <class Corner>
  TW_DEVICE void multiply(Sums (&sums)[2], const Corner& x, const Tile (&tiles)[2], u32 column,
                          const Columns (&)[2], u32) const {
    for_each<kDepth / Atom::kDepth>([&](int deep) {
      OperandA<Atom, Sums::kRows> left;
      load(left, x.from(0, deep * Atom::kDepth));
      for_each<2>([&](int h) { mma(sums[h], left, tiles[h].from(column, deep * Atom::kDepth)); });
    });
  }
};

#if defined(TW_NVIDIA)

// For Hopper. A Tile is one K step of 64 columns, which wgmma reads where TMA leaves them.
template <class T, int Depth, Major Along>
struct DenseBoxes {
  static constexpr bool kIsWidened = false;
  using Tile = LdsTile<WarpgroupAtom<T>, 64, Depth, Along>;

  const TensorMap* map;

  TW_DEVICE void prefetch() const { prefetch_map(*map); }

  TW_DEVICE void load(u32 lds, PhaseBarrier full, const Columns& columns, u32 step) const {
    for_each<Depth / 64>([&](int box) {
      const u32 k = step * Depth + box * 64;
      load_box<1>(lds + box * 64 * 128, *map, full, Along == Major::k ? k : columns.first,
                  Along == Major::k ? columns.first : k, columns.group);
    });
  }
};

#endif

}  // namespace tw::grouped

#endif

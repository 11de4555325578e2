// The grouped product on MFMA, WMMA and mma.sync. The grid has a block for each tile that any ends
// could give, and those that these ends do not need leave at once.
#ifndef TILEWRIGHT_GROUPED_GROUPED_MMA_HPP
#define TILEWRIGHT_GROUPED_GROUPED_MMA_HPP

#include "grouped/kernels/gathered_rows.hpp"
#include "tilewright/device/tiles.hpp"

namespace tw::grouped {

// Weights is DenseWeights or PackedWeights. Each wave has sums for both halves of a tile's columns.
template <class Config, class Weights>
class MmaKernel {
  using Atom = typename Config::Atom;
  using T = typename Atom::Element;
  static constexpr int kThreads = Config::kWavesM * Config::kWavesN * kWaveSize;
  static constexpr int kHalf = Config::kTileN / 2, kDepth = Config::kTileK;
  using Sums = typename Weights::Sums;
  using Tiles = GroupTiles<Config::kTileM, kThreads>;
  using XTile = LdsTile<Atom, Config::kTileM, kDepth>;

  struct Stage {
    XTile x;
    typename Weights::Tile weights[2];
  };

 public:
  // describe() gives the Product. It is asked again for the results, so that their strides need no
  // scalar registers until then.
  template <class Describe>
  static TW_DEVICE void run(Describe describe, const Weights& weights) {
    Product<T> product = describe();
    const u32 width = product.is_gated ? kHalf : 2 * kHalf;
    release_next_kernel();
    await_previous_kernel();
    const Tiles tiles(lds_as<typename Tiles::Table, Config::kLdsBytes>(), product.groups,
                      ceil_div(product.n, width));
    if (block_index() >= tiles.count()) return;
    const GroupTile tile =
        uniform(tiles[gather_by_chiplet<Config::kChiplets>(block_index(), tiles.count())]);
    lds_barrier();  // the stages take the table's place

    const u32 first = tile.across * width;
    const Columns halves[] = {product.template columns<kHalf>(tile.group, first, false),
                              product.template columns<kHalf>(tile.group, first, true)};
    const u32 row = wave_index() / Config::kWavesN * Config::kWaveRows;
    const u32 column = wave_index() % Config::kWavesN * Config::kWaveColumns;
    const GatheredRows<XTile, kThreads> x(product, tile);
    Sums sums[2]{};
    pipelined(
        lds_as<Stage[Config::kStages], Config::kLdsBytes>(), product.k_steps(tile.group, kDepth),
        [&](Stage& stage, u32 step) {
          const auto half = [&](int h) {
            return weights.template start_load<kThreads>(stage.weights[h], halves[h], step,
                                                         product.k);
          };
          return together(half(0), half(1), x.start_load(stage.x, step * kDepth));
        },
        [&](const Stage& stage, u32 step) {
          if (Config::kWavesM > 1 && row >= tile.rows) return;
          weights.multiply(sums, stage.x.from(row), stage.weights, column, halves, step);
        });

    product = describe();
    if (product.is_gated) {
      sums[0] = map([](float gate, float up) { return silu(gate) * up; }, sums[0], sums[1]);
    }
    write(product, tile, row, first + column, sums[0]);
    if (!product.is_gated) write(product, tile, row, first + kHalf + column, sums[1]);
  }

 private:
  static TW_DEVICE void write(const Product<T>& product, const GroupTile& tile, u32 first_row,
                              u32 first_column, const Sums& sums) {
    constexpr int kVector = Weights::kTransposesSums ? 1 : kStoreVector<T, Sums>;
    const Strided<T>& y = product.y;
    const bool by_vectors = y.template takes_vectors<kVector>(product.n);
    T* const corner = y.at(tile.row + first_row, first_column);
    for_each_run<T, kVector>(sums, [&](u32 down, u32 across, const Array<T, kVector>& values) {
      const u32 row = Weights::kTransposesSums ? across : down;
      const u32 column = Weights::kTransposesSums ? down : across;
      if ((first_row + row >= tile.rows) | (first_column + column >= product.n)) return;
      T* to = corner + row * y.row_stride + column * y.column_stride;
      if (kVector == 1 || by_vectors) return store_global(in_global<sizeof(values)>(to), values);
      // A loop that shifts the values along keeps this rare path short.
      auto rest = values;
      TW_NO_UNROLL
      for (u32 left = smaller<u32>(kVector, product.n - first_column - column); left > 0; --left) {
        *in_global<sizeof(T)>(to) = rest[0];
        for_each<kVector - 1>([&](int i) { rest[i] = rest[i + 1]; });
        to += y.column_stride;
      }
    });
  }
};

}  // namespace tw::grouped

#endif

// Which tile of the output, and which part of K, a block takes.
#ifndef TILEWRIGHT_DEVICE_PIPELINE_TILE_SCHEDULER_HPP
#define TILEWRIGHT_DEVICE_PIPELINE_TILE_SCHEDULER_HPP

#include "tilewright/device/platform.hpp"

namespace tw {

struct TilePlace {
  i64 row, column;  // of its first element
  u32 batch, split;
};

// Blocks are dealt to the chiplets in turn, and each chiplet has its own L2. This renumbers them so
// that each chiplet gets one run of neighbours.
template <int Chiplets>
TW_HOST_DEVICE constexpr u32 gather_by_chiplet(u32 block, u32 blocks) {
  const u32 chiplet = block % Chiplets;
  return chiplet * (blocks / Chiplets) + smaller(chiplet, blocks % Chiplets) + block / Chiplets;
}

// Numbers the Rows x Columns tiles of a batch of matrices, each once for every split of K. It walks
// bands of Band tile rows column by column, so that the blocks which run together share rows of A
// and columns of B in cache.
template <int Rows, int Columns, int Band = 8, int Chiplets = 1>
struct TileScheduler {
  u32 down, across, splits, count;

  template <class Length>
  TW_HOST_DEVICE constexpr TileScheduler(Length rows, Length columns, u32 batch = 1,
                                         u32 k_splits = 1)
      : down(ceil_div<Length>(rows, Rows)),
        across(ceil_div<Length>(columns, Columns)),
        splits(k_splits),
        count(down * across * batch * splits) {}

  TW_HOST_DEVICE constexpr TilePlace operator[](u32 block) const {
    const u32 index = gather_by_chiplet<Chiplets>(block, count);
    const u32 matrix = index / (down * across), tile = index % (down * across);
    const u32 first_row = tile / (Band * across) * Band;
    const u32 height = smaller<u32>(Band, down - first_row), within = tile - first_row * across;
    return {i64{first_row + within % height} * Rows, i64{within / height} * Columns,
            matrix / splits, matrix % splits};
  }
};

// The first of `steps` K steps that belongs to a split. Shares differ by at most one.
TW_HOST_DEVICE constexpr u32 split_start(u32 steps, u32 splits, u32 split) {
  return split * (steps / splits) + smaller(split, steps % splits);
}

}  // namespace tw

#endif

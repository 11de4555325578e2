// A store of 16-bit results that moves 16 bytes for each lane.
#ifndef TILEWRIGHT_ATTENTION_WIDE_STORE_HPP
#define TILEWRIGHT_ATTENTION_WIDE_STORE_HPP

#include "tilewright/device/tiles.hpp"

namespace tw::attention {

// `store`, for a matrix whose rows are aligned to 16 bytes and hold whole vectors. On NVIDIA four
// lanes each hold two of every eight columns, so they first exchange those pairs.
template <class T, class Tile>
TW_DEVICE void store_wide(const GlobalMatrix<T>& matrix, const Tile& tile) {
  if constexpr (Tile::Across::kRun != 2) {
    store(matrix, tile);
  } else {
    const Covered<T, Tile::kRows, Tile::kColumns> part(matrix);
    const u32 lane = opaque(thread_index()) % kWaveSize;
    for_each<Tile::kLaneRows>([&](int r) {
      T* const first = part.at(Tile::row(r), lane % 4 * 8);
      const int columns =
          Tile::row(r) < part.rows ? part.columns - static_cast<int>(lane % 4 * 8) : 0;
      for_each<ceil_div(Tile::kColumns, 32)>([&](int block) {
        Array<u32, 4> pairs{};
        for_each<4>([&](int i) {
          const int c = 8 * block + 2 * i;
          if (c < Tile::kLaneColumns) pairs[i] = round_pair<T>(tile.get(r, c), tile.get(r, c + 1));
        });
        for_each<4>([&](int n) {
          const int bit = 1 + n / 2, low = n % 2 * (3 - bit), high = low + bit;
          const u32 other = shuffle_xor(lane & bit ? pairs[low] : pairs[high], bit);
          pairs[low] = lane & bit ? other : pairs[low];
          pairs[high] = lane & bit ? pairs[high] : other;
        });
        store_if(32 * block < columns, first + 32 * block, bit_cast<Bits<16>>(pairs));
      });
    });
  }
}

}  // namespace tw::attention

#endif

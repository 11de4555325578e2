// Which keys each query of one sequence sees. Both count from the sequence's start.
#ifndef TILEWRIGHT_ATTENTION_MASK_HPP
#define TILEWRIGHT_ATTENTION_MASK_HPP

#include "tilewright/device/tile/register_tile.hpp"

namespace tw::attention {

struct Range {
  int begin, end;

  TW_DEVICE int length() const { return larger(end - begin, 0); }
};

// A band: query i sees those of the keys from i + low up to, but not including, i + high that
// exist. Lengths are under 2^30.
struct Mask {
  int keys, low, high;

  Mask() = default;
  // A window of 0 is none.
  TW_DEVICE Mask(int query_count, int key_count, bool causal, i64 window)
      : keys(key_count), low(-(1 << 30)), high(causal ? key_count - query_count + 1 : key_count) {
    if (window > 0 && window < key_count) low = high - static_cast<int>(window);
  }

  // All that some of `count` queries see.
  TW_DEVICE Range keys_seen(int first_query, int count) const {
    return {larger(first_query + low, 0), smaller(first_query + count - 1 + high, keys)};
  }

  // Sets the hidden scores to minus infinity. A tile inside the band costs two comparisons.
  template <class Tile>
  TW_DEVICE void apply(Tile& scores, int first_query, int first_key) const {
    const int begin = first_query + low - first_key, end = first_query + high - first_key;
    const int present = keys - first_key;
    // Each limit is made relative to the lane's first column, so that it meets only constants.
    const auto row = [](int r) { return static_cast<int>(Tile::Down::at(0, r)); };
    const auto column = [](int c) { return static_cast<int>(Tile::Across::at(0, c)); };
    const bool ends = smaller(end, present) < Tile::kColumns, begins = begin + Tile::kRows > 1;
    if (!(ends | begins)) return;
    if (ends) {
      const Corner<Tile> own;
      scores = Tile::from_lane_grid([&](int r, int c) {
        const int limit = smaller(end + own.row + row(r), present) - own.column;
        return column(c) < limit ? scores.get(r, c) : -infinity();
      });
    }
    if (begins) {
      const Corner<Tile> own;
      scores = Tile::from_lane_grid([&](int r, int c) {
        const int limit = begin + own.row + row(r) - own.column;
        return column(c) >= limit ? scores.get(r, c) : -infinity();
      });
    }
  }

 private:
  // The lane's first place in a tile, worked out anew so that it holds no register between edges.
  template <class Tile>
  struct Corner {
    u32 lane = opaque(thread_index());
    int row = Tile::Down::at(lane, 0), column = Tile::Across::at(lane, 0);
  };
};

}  // namespace tw::attention

#endif

// Numbers the tiles of all groups, from ends that only the device knows.
#ifndef TILEWRIGHT_GROUPED_GROUP_TILES_HPP
#define TILEWRIGHT_GROUPED_GROUP_TILES_HPP

#include "grouped/kernels/grouped_product.hpp"
#include "tilewright/device/arch/uniform.hpp"
#include "tilewright/device/pipeline/tile_scheduler.hpp"
#include "tilewright/device/tile/register_tile.hpp"

namespace tw::grouped {

// Groups are cut into tiles at multiples of this many rows from their beginnings.
constexpr u32 kRowGrain = 16;

struct alignas(16) GroupTile {
  u32 group, row, rows, across;
};

struct Scan {
  u32 before, total;
};

// Combines the values of the threads before this one, and those of all. Zero must be neutral.
template <int Waves, class Combine>
TW_DEVICE Scan block_scan(u32 value, u32 (&wave_totals)[Waves], Combine combine) {
  u32 before = 0, total = 0;
  TW_UNROLL
  for (int mask = 1; mask < kWaveSize; mask *= 2) {
    const u32 other = shuffle_xor(value, mask);
    if (lane_index() & mask) before = combine(before, other);
    value = combine(value, other);
  }
  const u32 own = thread_index() / kWaveSize;
  if (lane_index() == 0) wave_totals[own] = value;
  lds_barrier();
  for_each<Waves>([&](u32 wave) {
    if (wave < own) before = combine(before, wave_totals[wave]);
    total = combine(total, wave_totals[wave]);
  });
  return {before, total};
}

// Each of the block's first threads takes a run of groups, and notes where its rows and its tiles
// start. So the table has one size for any number of groups.
template <int TileRows, int Threads>
class GroupTiles {
  static constexpr u32 kRuns = smaller(Threads, 256);
  static_assert((kRuns & (kRuns - 1)) == 0 && TileRows % kRowGrain == 0);

 public:
  struct Table {
    u32 first_row[kRuns], first_tile[kRuns];
    u32 wave_ends[Threads / kWaveSize], wave_tiles[Threads / kWaveSize];
  };

  // All the block's threads call this. Each row of tiles has `across` of them.
  TW_DEVICE GroupTiles(Table& table, const Groups& groups, u32 across)
      : table_(table),
        groups_(groups),
        across_(across),
        run_(ceil_div(groups.count + groups.has_tail, kRuns)) {
    const u32 thread = thread_index(), first = smaller(thread, kRuns) * run_;
    const u32 last = smaller(first + run_, groups.count + groups.has_tail);
    u32 end = 0, down = 0;
    TW_NO_UNROLL
    for (u32 group = first; group < last; ++group) end = groups.end_of(group, end);
    const u32 first_row = block_scan(end, table.wave_ends, Max{}).before;
    TW_NO_UNROLL
    for (u32 group = first, begin = first_row; group < last; ++group, begin = end) {
      end = groups.end_of(group, begin);
      down += ceil_div<u32>(end - begin, TileRows);
    }
    const Scan tiles = block_scan(down, table.wave_tiles, Plus{});
    if (thread < kRuns)
      table.first_row[thread] = first_row, table.first_tile[thread] = tiles.before;
    count_ = tiles.total * across;
    lds_barrier();
  }

  TW_DEVICE u32 count() const { return count_; }

  // A group's tiles share its rows evenly, so that none loads the weights for only a few.
  TW_DEVICE GroupTile operator[](u32 index) const {
    const u32 wanted = index / across_;
    u32 run = 0;
    TW_UNROLL
    for (u32 step = kRuns / 2; step > 0; step /= 2) {
      if (table_.first_tile[run + step] <= wanted) run += step;
    }
    u32 group = run * run_, begin = table_.first_row[run], first = table_.first_tile[run];
    u32 rows = 0, down = 0;
    TW_NO_UNROLL
    for (const u32 last = group + run_ - 1;; ++group, begin += rows, first += down) {
      rows = groups_.end_of(group, begin) - begin;
      down = ceil_div<u32>(rows, TileRows);
      if (wanted < first + down || group == last) break;
    }
    const TilePlace place =
        TileScheduler<1, 1, 16>(larger(down, 1u), across_)[index - first * across_];
    const auto start = [&](u32 tile) {
      return smaller(split_start(ceil_div(rows, kRowGrain), larger(down, 1u), tile) * kRowGrain,
                     rows);
    };
    const u32 row = start(place.row);
    return {group, begin + row, start(place.row + 1) - row, u32(place.column)};
  }

 private:
  const Table& table_;
  Groups groups_;
  u32 across_, run_, count_;
};

}  // namespace tw::grouped

#endif

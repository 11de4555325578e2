// Merges the pieces of the contexts that were split, in an order that only their count decides.
#ifndef TILEWRIGHT_ATTENTION_SPLIT_FINISH_HPP
#define TILEWRIGHT_ATTENTION_SPLIT_FINISH_HPP

#include "attention/kernels/merged_columns.hpp"
#include "attention/kernels/partials.hpp"

namespace tw::attention {

template <class T, int Threads, class Args>
TW_DEVICE void finish_splits(const Args& args) {
  constexpr int kInFlight = 8;
  release_next_kernel();
  const GroupedRows<Args> rows(args, block_index());
  const Partials<Args> partials{rows};
  const u32 index = block_index() / rows.tiles, merges = partials.merges();
  const u32 helpers = static_cast<u32>(args.blocks) / rows.tiles / merges;
  await_previous_kernel();
  const Merge merge = *partials.merge(index % merges);
  if (merge.pieces == 1) return;

  // Where there are many pieces, four lanes divide them up.
  const int ways = merge.pieces > kInFlight ? 4 : 1, lanes = kWaveSize / ways;
  const int way = lane_index() / lanes, across = args.dim_v / 4, items = rows.count * across;
  const int wave = (index / merges * Threads + thread_index()) / kWaveSize;
  for (int first = wave * lanes; first < items; first += helpers * Threads / ways) {
    const int item = first + lane_index() % lanes, row = item / across, column = item % across * 4;
    MergedColumns merged;
    for (int next = way; next < merge.pieces; next += kInFlight * ways) {
      MergedColumns loaded[kInFlight];
      for_each<kInFlight>([&](int i) {
        const int piece = next + i * ways;
        const bool exists = (piece < merge.pieces) & (item < items);
        const i64 place = partials.first_row(merge.first_share + piece, piece == 0) + row;
        loaded[i] = {bit_cast<float>(load_or_zero<4>(partials.lse(place), exists)), 1,
                     bit_cast<MergedColumns::Values>(
                         load_or_zero<16>(partials.output(place) + column, exists))};
      });
      for_each<kInFlight>([&](int i) {
        if (next + i * ways < merge.pieces) merged.add(loaded[i]);
      });
    }
    for (int mask = lanes; mask < kWaveSize; mask *= 2) merged.add(shuffle_xor(merged, mask));
    if (way != 0) continue;

    rows.put_output(merge.context, row, column, narrow_all<T>(merged.output()));
    if (column == 0) rows.put_lse(merge.context, row, merged.lse());
  }
}

}  // namespace tw::attention

#endif

// A weight of zero does not stop a NaN. So where a bias may hide any key, the values of the keys
// that none of a wave's queries sees are cleared on their way from LDS to the product.
#ifndef TILEWRIGHT_ATTENTION_SEEN_VALUES_HPP
#define TILEWRIGHT_ATTENTION_SEEN_VALUES_HPP

#include "tilewright/device/tiles.hpp"

namespace tw::attention {

// A bit for each column in which some score is not minus infinity.
template <class Tile>
TW_DEVICE u64 seen_columns(const Tile& scores) {
  static_assert(Tile::kColumns <= 64);
  u64 seen = 0;
  for_each<Tile::kLaneRows>([&](int r) {
    for_each<Tile::kLaneColumns>(
        [&](int c) { seen |= u64{scores.get(r, c) != -infinity()} << Tile::Across::at(0, c); });
  });
  seen <<= Tile::column(0);
  TW_UNROLL
  for (int lanes = 1; lanes < kWaveSize; lanes *= 2) seen |= shuffle_xor(seen, lanes);
  return seen;
}

// `mma` takes this in place of the LdsTile.
template <class Values>
struct SeenValues {
  static constexpr int kDepth = Values::kDepth;
  const Values& values;
  u64 seen;
};

template <class Slice, class Values>
TW_DEVICE void take_slice(Slice& slice, const SeenValues<Values>& source, int deep) {
  using Atom = typename Slice::Atom;
  using Filter = OperandB<Atom, Atom::kColumns>;
  using Words = Array<u32, sizeof(typename Atom::Fragment) / 4>;
  const Filter filter = Filter::from_runs([&](int, int k) {
    const u32 seen = source.seen >> (deep * Slice::kDepth + k);
    Array<typename Atom::Element, Filter::kRun> run;
    for_each<Filter::kRun>([&](int i) { run[i].bits = seen >> i & 1 ? 0xffff : 0; });
    return run;
  });
  const auto keep = bit_cast<Words>(filter.fragments[0][0]);
  load(slice, source.values.from(0, deep * Slice::kDepth));
  for_each<Slice::kDown>([&](int i) {
    auto words = bit_cast<Words>(slice.fragments[0][i]);
    for_each<sizeof(Words) / 4>([&](int word) { words[word] &= keep[word]; });
    slice.fragments[0][i] = bit_cast<typename Atom::Fragment>(words);
  });
}

}  // namespace tw::attention

#endif

// A ragged batch: sequences that lie one after another along an axis of `total` rows.
#ifndef TILEWRIGHT_ATTENTION_RAGGED_HPP
#define TILEWRIGHT_ATTENTION_RAGGED_HPP

#include "attention/kernels/mask.hpp"

namespace tw::attention {

// `count` starts cut the axis into count + 1 segments. The first and the last lie outside every
// sequence, and are usually empty. Whatever the starts hold, a segment lies inside the axis.
struct Segments {
  const i32* starts;
  int count, total;

  TW_DEVICE Range operator[](int segment) const { return {start(segment), start(segment + 1)}; }
  TW_DEVICE bool is_sequence(int segment) const { return segment > 0 && segment < count; }

  // Each segment's tiles of Rows rows take successive slots from this one on. So there are at most
  // total / Rows + count + 1 slots, of which a few stay empty, and no length need be known ahead.
  template <int Rows>
  TW_DEVICE int first_slot(int segment) const {
    return start(segment) / Rows + segment;
  }

  template <int Rows>
  TW_DEVICE int segment_of(int slot) const {
    int low = 0, high = count;
    while (low < high) {
      const int middle = high - (high - low) / 2;
      if (first_slot<Rows>(middle) <= slot) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }

 private:
  TW_DEVICE int start(int segment) const {
    if (segment == 0) return 0;
    if (segment > count) return total;
    return larger(smaller(*in_global<4>(starts + segment - 1), total), 0);
  }
};

}  // namespace tw::attention

#endif

// Joins the results of attention over disjoint sets of keys.
#ifndef TILEWRIGHT_ATTENTION_MERGED_COLUMNS_HPP
#define TILEWRIGHT_ATTENTION_MERGED_COLUMNS_HPP

#include "attention/kernels/softmax.hpp"

namespace tw::attention {

// Four columns of a row: the sum of pieces that are weighted by exp(lse - most).
struct MergedColumns {
  using Values = Array<float, 4>;
  float most = -0x1.fffffep127f, total = 0;
  Values sums{};

  TW_DEVICE void add(const MergedColumns& other) {
    const float both = max_number(most, other.most);
    const float own = exponential(most - both), theirs = exponential(other.most - both);
    most = both;
    total = total * own + other.total * theirs;
    for_each<4>([&](int i) { sums[i] = sums[i] * own + other.sums[i] * theirs; });
  }

  TW_DEVICE Values output() const {
    const float normalizer = total == 0 ? 0 : reciprocal_fast(total);
    Values values;
    for_each<4>([&](int i) { values[i] = sums[i] * normalizer; });
    return values;
  }
  TW_DEVICE float lse() const { return total == 0 ? -infinity() : most + natural_log(total); }
};

}  // namespace tw::attention

#endif

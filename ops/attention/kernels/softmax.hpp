// The softmax of rows that arrive one tile of keys at a time.
#ifndef TILEWRIGHT_ATTENTION_SOFTMAX_HPP
#define TILEWRIGHT_ATTENTION_SOFTMAX_HPP

#include "tilewright/device/activation.hpp"
#include "tilewright/device/tile/mma.hpp"

namespace tw::attention {

// A weight is exp(unit * (score - base)) * 2^kLift, where a row's base is near its greatest score.
template <class Atom, int Rows>
class OnlineSoftmax {
  // Small f16 weights would be subnormal, and CDNA2 takes those for zero.
  static constexpr int kLift = kSame<typename Atom::Element, f16> ? 12 : 0;
  // The base moves only when a weight would pass 2^kHeadroom, so that few steps need a rescale.
  static constexpr float kHeadroom = 2;
  // Up to here, rounding base * factor changes a weight by no more than rounding its score did.
  static constexpr float kLargestFolded = 1024;
  static constexpr float kLowest = -0x1.fffffep127f;

 public:
  using PerRow = RegisterTile<Atom, Rows, 1>;

  struct Result {
    PerRow normalizer;  // turns the weighted sum of the values into the output
    PerRow lse;
  };

  TW_DEVICE explicit OnlineSoftmax(float unit) : unit_(unit) {}

  // Turns scores into weights. Sums of earlier weights must then be rescaled by the result.
  template <class Tile>
  TW_DEVICE PerRow weigh(Tile& scores) {
    const float factor = unit_ * kLog2OfE;
    const PerRow base =
        map([=](float old, float most) { return (most - old) * factor > kHeadroom ? most : old; },
            base_, row_max(scores));
    const PerRow shrink = map([=](float x) { return exp2_fast(x * factor); }, base_ - base);
    base_ = base;

    PerRow folded = base * factor;
    if (any(folded, [](float x) { return absolute(x) > kLargestFolded; })) {
      scores = scores - base;
      folded = {};
    }
    scores = map([=](float x, float offset) { return exp2_fast(x * factor + offset); }, scores,
                 kLift - folded);

    // The lanes of a row add up their shares only at the end.
    total_ = PerRow::from_lane_grid([&](int r, int) {
      float sums[2] = {total_.get(r, 0) * shrink.get(r, 0) + scores.get(r, 0), scores.get(r, 1)};
      for_each<Tile::kLaneColumns - 2>([&](int c) { sums[c % 2] += scores.get(r, c + 2); });
      return sums[0] + sums[1];
    });
    return shrink;
  }

  // The weights as an operand. AMD rounds to bf16 in software, which is far shorter if ties may go
  // up and a NaN may get lost. The row's total still has that NaN.
  template <class Tile>
  static TW_DEVICE auto rounded(const Tile& weights) {
    if constexpr (TW_CDNA + TW_RDNA > 0 && kSame<typename Atom::Element, bf16>) {
      const auto round = [](float x) { return bf16{u16((bit_cast<u32>(x) + 0x8000) >> 16)}; };
      return to_operand(map(round, weights));
    } else {
      return to_operand(weights);
    }
  }

  template <class Tile>
  static TW_DEVICE void rescale(Tile& sums, const PerRow& shrink) {
    if (any(shrink, [](float x) { return x != 1; })) sums = sums * shrink;
  }

  // A sink is one more score, with no value behind it. A row with no key gets a normalizer of 0.
  TW_DEVICE Result finish(const PerRow& sinks) const { return {normalizer(sinks), lse(sinks)}; }

  TW_DEVICE PerRow normalizer(const PerRow& sinks) const {
    const auto of_row = [&](float total, float base, float sink) {
      const float drained = exp2_fast((sink - base * unit_) * kLog2OfE + kLift);
      return total == 0 ? 0 : reciprocal_fast(total + (sink == -infinity() ? 0 : drained));
    };
    return map(of_row, totals(), base_, sinks);
  }

  TW_DEVICE PerRow lse(const PerRow& sinks) const {
    const auto of_row = [&](float total, float base, float sink) {
      const float own = base * unit_ + natural_log(total * (1.f / (1 << kLift)));
      const float both = larger(own, sink) + natural_log(1 + exponential(-absolute(own - sink)));
      return total == 0 ? sink : sink == -infinity() ? own : both;
    };
    return map(of_row, totals(), base_, sinks);
  }

 private:
  TW_DEVICE PerRow totals() const {
    return PerRow::from_lane_grid([&](int r, int) {
      return reduce_axis<typename PerRow::Across, 1>([&](int) { return total_.get(r, 0); }, Plus{});
    });
  }

  // Of this lane's rows.
  template <class Test>
  static TW_DEVICE bool any(const PerRow& values, Test test) {
    bool found = false;
    for_each<PerRow::kLaneRows>([&](int r) { found |= test(values.get(r, 0)); });
    return found;
  }

  float unit_;
  PerRow base_ = PerRow::filled(kLowest), total_{};
};

}  // namespace tw::attention

#endif

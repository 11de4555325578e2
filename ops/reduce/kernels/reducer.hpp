// What each reduction does with an element, with two partial results, and at the end.
#ifndef TILEWRIGHT_OPS_REDUCER_HPP
#define TILEWRIGHT_OPS_REDUCER_HPP

#include "tilewright/device/convert.hpp"

namespace tw {

enum class Reduction { sum, mean, min, max, amax, norm2, argmin, argmax };

template <class Value>
TW_DEVICE Value highest() {
  if constexpr (kSame<Value, i32>) {
    return 0x7fffffff;
  } else {
    return bit_cast<float>(0x7f800000u);
  }
}

template <class T, class Out, Reduction Kind>
struct Reducer {
  static constexpr bool kAdds =
      Kind == Reduction::sum || Kind == Reduction::mean || Kind == Reduction::norm2;

  // Sums of i8 stay exact in 64 bits, however many there are.
  using State = Choose<kSame<T, i8> && kAdds, i64, Accumulator<T>>;

  static TW_DEVICE State identity() {
    if constexpr (Kind == Reduction::min) return highest<State>();
    if constexpr (Kind == Reduction::max) return -highest<State>();
    return 0;
  }

  static TW_DEVICE State of(T element, i64) {
    const State x = widen(element);
    if constexpr (Kind == Reduction::amax) return x > 0 ? x : 0 - x;  // -0 becomes 0
    if constexpr (Kind == Reduction::norm2) return x * x;
    return x;
  }

  // A NaN on either side wins.
  static TW_DEVICE State combine(State a, State b) {
    if constexpr (kAdds) return a + b;
    return ((Kind == Reduction::min ? a < b : a > b) | (a != a)) ? a : b;
  }

  static TW_DEVICE Out finish(State state, u64 count) {
    using Real = Choose<kSame<State, f32>, f32, f64>;
    if constexpr (Kind == Reduction::mean) {
      return narrow<Out>(static_cast<Real>(state) / static_cast<Real>(count));
    } else if constexpr (Kind == Reduction::norm2) {
      return narrow<Out>(square_root(static_cast<Real>(state)));
    } else {
      return narrow<Out>(state);
    }
  }
};

// The first NaN wins, and otherwise the first of the best.
template <class T, bool Largest>
struct IndexReducer {
  static constexpr bool kAdds = false;
  using Value = Accumulator<T>;
  struct State {
    Value value;
    u32 index_low, index_high;
    TW_DEVICE u64 index() const { return static_cast<u64>(index_high) << 32 | index_low; }
  };

  static TW_DEVICE State identity() {
    return {Largest ? -highest<Value>() : highest<Value>(), ~0u, ~0u};
  }

  static TW_DEVICE State of(T element, i64 index) {
    return {widen(element), static_cast<u32>(index), static_cast<u32>(index >> 32)};
  }

  static TW_DEVICE State combine(State a, State b) {
    const bool a_nan = a.value != a.value, b_nan = b.value != b.value;
    const bool better = (Largest ? a.value > b.value : a.value < b.value) | (a_nan & !b_nan);
    const bool tied = (a.value == b.value) | (a_nan & b_nan);
    const bool keep = better | (tied & (a.index() < b.index()));
    return {keep ? a.value : b.value, keep ? a.index_low : b.index_low,
            keep ? a.index_high : b.index_high};
  }

  static TW_DEVICE i64 finish(State state, u64) { return state.index(); }
};

template <class T>
struct Reducer<T, i64, Reduction::argmin> : IndexReducer<T, false> {};
template <class T>
struct Reducer<T, i64, Reduction::argmax> : IndexReducer<T, true> {};

}  // namespace tw

#endif

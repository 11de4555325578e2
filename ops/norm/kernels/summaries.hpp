// What must be known of a whole row before any of its results. Each thread sums up the values that
// it holds, about a centre of its own. To merge, threads agree on a centre, and then add.
#ifndef TILEWRIGHT_NORM_SUMMARIES_HPP
#define TILEWRIGHT_NORM_SUMMARIES_HPP

#include "norm/kernels/row_tile.hpp"
#include "tilewright/device/activation.hpp"

namespace tw::norm {

enum class Kind { rms_norm, layer_norm, softmax };

// Of a power of two.
TW_DEVICE int log2_of(u32 power) { return (bit_cast<u32>(static_cast<float>(power)) >> 23) - 127; }

// `lanes` neighbouring lanes of a wave, a power of two. Each gets the same bits.
struct Butterfly {
  int lanes;

  template <int Count, class Combine>
  TW_DEVICE Array<float, Count> reduce(Array<float, Count> values, Combine combine) const {
    TW_UNROLL
    for (int mask = 1; mask < kWaveSize; mask *= 2) {
      if (mask >= lanes) break;
      for_each<Count>([&](int i) { values[i] = combine(values[i], shuffle_xor(values[i], mask)); });
    }
    return values;
  }

  template <class... Floats>
  TW_DEVICE void sum(Floats&... values) const {
    const auto sums =
        reduce(Array<float, sizeof...(Floats)>{values...}, [](float a, float b) { return a + b; });
    int i = 0;
    ((values = sums[i++]), ...);
  }

  TW_DEVICE float maximum(float value) const {
    return reduce(Array<float, 1>{value}, [](float a, float b) { return max_number(a, b); })[0];
  }
};

// Softmax's summary: the sum of exp(x - maximum).
struct alignas(8) Exponentials {
  // The maximum starts finite, so that minus infinity adds zero. A row of nothing else ends as
  // 0 / 0, and NaN or infinity makes the sum NaN: all as in PyTorch.
  float maximum = -3.40282347e38f, sum = 0;

  static constexpr bool kNeedsFirst = false;
  TW_DEVICE static Exponentials empty(float) { return {}; }

  // The difference comes first, or a huge x would overflow, and a large one lose its digits.
  TW_DEVICE float power(float x) const { return exp2_fast((x - maximum) * kLog2OfE); }

  TW_DEVICE void raise_to(float greater) {
    const float before = maximum;
    maximum = greater;
    sum *= power(before);
  }

  // `values(visit)` calls visit(x, gradient) for each value.
  template <class Values>
  TW_DEVICE void add(Values values) {
    float greatest = maximum, added = 0;
    values([&](float x, float) { greatest = max_number(greatest, x); });
    raise_to(greatest);
    values([&](float x, float) { added += power(x); });
    sum += added;
  }

  TW_DEVICE void add(Exponentials other) {
    raise_to(max_number(maximum, other.maximum));
    other.raise_to(maximum);
    sum += other.sum;
  }

  TW_DEVICE void merge(Butterfly lanes) {
    raise_to(lanes.maximum(maximum));
    lanes.sum(sum);
  }
};

// The norms' summary. With d = x - centre and g = dy * weight, it has the sums of d, d * d, g and
// g * d. Layer norm keeps the centre at the mean, as nearly as a float can, and the sum of d holds
// the rest of the mean's digits. RMS norm's centre is zero.
template <bool Centred, bool Backward>
struct alignas(16) Moments {
  float squares, products, gradients, sum;
  float centre, count;
  float first;  // of the row. Means are taken as offsets from it, so equal values give their own

  static constexpr bool kNeedsFirst = Centred;
  TW_DEVICE static Moments empty(float first) { return {0, 0, 0, 0, first, 0, first}; }

  TW_DEVICE void move_centre(float to) {
    const float shift = centre - to;
    squares += shift * (2 * sum + count * shift);
    products += shift * gradients;
    sum += count * shift;
    centre = to;
  }

  template <class Values>
  TW_DEVICE void add(Values values) {
    if constexpr (Centred) {
      float offsets = 0, added = 0;
      values([&](float x, float) { offsets += x - centre, added += 1; });
      move_centre(centre + (sum + offsets) * reciprocal_fast(max_number(count + added, 1)));
      count += added;
    }
    Moments part{};
    values([&](float x, float gradient) {
      const float d = Centred ? x - centre : x;
      part.squares += d * d;
      if constexpr (Centred) part.sum += d;
      if constexpr (Backward) part.products += gradient * d;
      if constexpr (Backward && Centred) part.gradients += gradient;
    });
    squares += part.squares, products += part.products;
    sum += part.sum, gradients += part.gradients;
  }

  TW_DEVICE void merge(Butterfly lanes) {
    if constexpr (Centred) {
      float offsets = count * (centre - first) + sum, all = count;
      lanes.sum(offsets, all);
      move_centre(first + offsets * reciprocal_fast(max_number(all, 1)));
      count = all;
    }
    if constexpr (Centred && Backward) {
      lanes.sum(squares, sum, products, gradients);
    } else if constexpr (Centred) {
      lanes.sum(squares, sum);
    } else if constexpr (Backward) {
      lanes.sum(squares, products);
    } else {
      lanes.sum(squares);
    }
  }
};

template <Kind K, bool Backward = false>
using Summary = Choose<K == Kind::softmax, Exponentials, Moments<K == Kind::layer_norm, Backward>>;

// A row's first value, for the summaries that start from it.
template <class Summary, class T>
struct FirstValue {
  Vector<T, 1> value;

  TW_DEVICE static FirstValue load(const T* row, bool exists) {
    return {Summary::kNeedsFirst ? Vector<T, 1>::load(row, exists) : Vector<T, 1>{}};
  }

  TW_DEVICE Summary empty_summary() const {
    return Summary::empty(Summary::kNeedsFirst ? value.widened()[0] : 0);
  }
};

// From a whole row's summary to its results.
template <class Summary>
struct Normaliser;

template <>
struct Normaliser<Exponentials> {
  Exponentials row;
  float scale;

  template <class Args>
  TW_DEVICE static Normaliser of(const Exponentials& row, const Args&) {
    return {row, reciprocal_fast(row.sum)};
  }

  TW_DEVICE float operator()(float x) const { return row.power(x) * scale; }
};

template <bool Centred, bool Backward>
struct Normaliser<Moments<Centred, Backward>> {
  float centre, scale, shift;
  float mean_gradient, mean_product;  // of g, and of g times the normal value

  template <class Args>
  TW_DEVICE static Normaliser of(const Moments<Centred, Backward>& row, const Args& args) {
    const float share = reciprocal_fast(args.columns);
    const float rest = Centred ? row.sum * share : 0;
    const float variance = larger(row.squares * share - rest * rest, 0.f);  // NaN stays NaN
    const float scale = reciprocal_fast(square_root(variance + args.eps));
    return {row.centre, scale, -rest * scale, row.gradients * share,
            (row.products - rest * row.gradients) * share * scale};
  }

  TW_DEVICE float operator()(float x) const {
    return Centred ? (x - centre) * scale + shift : x * scale;
  }

  TW_DEVICE float input_gradient(float normal, float gradient) const {
    return scale * ((Centred ? gradient - mean_gradient : gradient) - normal * mean_product);
  }
};

// The `lanes` threads that share a row: part of a wave, or several waves. A block has whole teams.
template <class Summary, int Threads>
class Team {
 public:
  static constexpr int kWaves = Threads / kWaveSize;
  static constexpr int kLdsBytes = 2 * kWaves * sizeof(Summary);

  const int lanes, lane, index, per_block;

  TW_DEVICE Team(u32 size, char* lds)
      : lanes(size),
        lane(thread_index() & (size - 1)),
        index(thread_index() >> log2_of(size)),
        per_block(Threads >> log2_of(size)),
        of_waves_(reinterpret_cast<Summary*>(lds)) {}

  // The whole block calls this.
  TW_DEVICE Summary merged(Summary own) {
    own.merge({lanes});
    if (lanes <= kWaveSize) return own;
    // Calls take turns with two buffers, so that one barrier is enough.
    Summary* const slots = of_waves_ + turn_;
    turn_ ^= kWaves;
    if (lane_index() == 0) slots[thread_index() / kWaveSize] = own;
    lds_barrier();
    const int waves = static_cast<u32>(lanes) / kWaveSize;
    own = slots[index * waves + (lane & (waves - 1))];
    own.merge({waves});
    return own;
  }

 private:
  Summary* of_waves_;
  int turn_ = 0;
};

}  // namespace tw::norm

#endif

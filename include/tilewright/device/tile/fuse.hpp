// The arithmetic between a finished sum and an element of C.
#ifndef TILEWRIGHT_DEVICE_FUSE_HPP
#define TILEWRIGHT_DEVICE_FUSE_HPP

#include "tilewright/device/gemm_args.hpp"
#include "tilewright/device/tile/formula.hpp"

namespace tw {

// What an instance can fuse; the arguments say what a launch uses. Up to `scale`, each adds to the
// one before it. The next three add one activation to `scale`.
enum class Epilogue { none, linear, bias, scale, relu, gelu, silu, any };

// The element-wise functor that changes nothing, whatever else it is told.
struct Unchanged {
  template <class T, class... Place>
  TW_DEVICE T operator()(T value, Place...) const {
    return value;
  }
};

// Accumulator i belongs at (row(i), column(i)), and old() reads what C holds there. Each step is
// one branch around all the values, so that their loads overlap. A declared epilogue's `formula`
// follows the activation, and last(value, i) comes just before the rounding.
template <class Out, Epilogue Fused, class Acc, int Count, class Row, class Column, class Old,
          class Formula = NoFormula, class Last = Unchanged>
TW_DEVICE Array<Out, Count> fuse(const OutputArgs& args, u32 batch, const Array<Acc, Count>& acc,
                                 Row row, Column column, Old old, const Formula& formula = {},
                                 Last last = {}) {
  Array<Out, Count> outs;
  if constexpr (Fused == Epilogue::none) {
    static_assert(kSame<Formula, NoFormula>);
    for_each<Count>([&](int i) { outs[i] = narrow<Out>(last(acc[i], i)); });
  } else {
    using Real = RealFor<Out>;
    const Real alpha = static_cast<Real>(args.alpha), beta = static_cast<Real>(args.beta);
    const auto wants = [&](Epilogue only, Activation activation) {
      return (Fused == only || Fused == Epilogue::any) && args.activation == activation;
    };
    Array<Real, Count> values;
    for_each<Count>([&](int i) { values[i] = alpha * static_cast<Real>(acc[i]); });
    const auto scale = [&](const float* scales, u32 form, i64 length, auto place) {
      if (Fused < Epilogue::scale || !scales) return;
      if (form & kBatchedScale) scales += form & kOneScale ? batch : batch * length;
      if (form & kOneScale) {
        for_each<Count>([&](int i) { values[i] *= scales[0]; });
      } else {
        for_each<Count>([&](int i) { values[i] *= scales[place(i)]; });
      }
    };
    scale(args.row_scale, args.row_scale_form, args.m, row);
    scale(args.column_scale, args.column_scale_form, args.n, column);
    // With beta 0, C is not read, so whatever it holds stays out of the result.
    if (beta != 0) {
      const Array<Out, Count> before = old();
      for_each<Count>([&](int i) { values[i] += beta * widen(before[i]); });
    }
    if (const Out* bias = static_cast<const Out*>(args.bias); Fused >= Epilogue::bias && bias) {
      if (args.bias_by_row) {
        for_each<Count>([&](int i) { values[i] += widen(bias[row(i)]); });
      } else {
        for_each<Count>([&](int i) { values[i] += widen(bias[column(i)]); });
      }
    }
    if (wants(Epilogue::relu, Activation::relu)) {
      for_each<Count>([&](int i) { values[i] = relu(values[i]); });
    }
    if constexpr (kSame<Real, f32>) {
      if (wants(Epilogue::gelu, Activation::gelu)) {
        for_each<Count>([&](int i) { values[i] = gelu(values[i]); });
      }
      if (wants(Epilogue::silu, Activation::silu)) {
        for_each<Count>([&](int i) { values[i] = silu(values[i]); });
      }
    }
    formula(values);
    for_each<Count>([&](int i) { outs[i] = narrow<Out>(last(values[i], i)); });
  }
  return outs;
}

// Whether `fuse` would only round.
TW_HOST_DEVICE bool is_plain(const OutputArgs& args) {
  return args.alpha == 1 && args.beta == 0 && !args.row_scale && !args.column_scale && !args.bias &&
         args.activation == Activation::none;
}

}  // namespace tw

#endif

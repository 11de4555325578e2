// From sums to y: the scales of rows and columns, the bias, the activation and a spec's epilogue,
// or else a split's share of the workspace.
#ifndef TILEWRIGHT_SCALED_OUTPUT_HPP
#define TILEWRIGHT_SCALED_OUTPUT_HPP

#include "scaled/kernels/layout.hpp"
#include "tilewright/device/activation.hpp"
#include "tilewright/device/pipeline/tile_scheduler.hpp"
#include "tilewright/device/tile/formula.hpp"

namespace tw::scaled {

// Sixteen rows by sixteen columns of y. The padding spreads a column over the banks.
struct alignas(16) Patch {
  f32 sums[16][20];
};

template <Format F, class Out, class Args>
class Output {
  enum Activation { kNone, kRelu, kGelu, kSilu };

 public:
  TW_DEVICE explicit Output(const Args& args) : args_(args), weight_(args.weight, args.n, args.k) {}

  // A split's sums are a matrix with whole panels of columns.
  TW_DEVICE f32* partial_at(i64 split, i64 row, i64 column) const {
    return static_cast<f32*>(args_.workspace) +
           (split * args_.m + row) * weight_.panels * kPanelRows + column;
  }

  // Count columns from a multiple of Count on, of which the first exists.
  template <int Count>
  TW_DEVICE void finish(Array<f32, Count> values, i64 row, i64 column) const {
    const auto exists = [&](int i) { return column + i < args_.n; };
    const auto formula =
        epilogue_of(args_).template for_run<Out, Count>(row, 0, column, args_.n - column);
    if constexpr (Layout<F>::kRowScales) {
      const auto scales = load_aligned<Array<f32, Count>>(in_global<16>(weight_.tail() + column));
      const f32 of_row =
          F == Format::w8a16 ? 1 : *in_global<4>(args_.x_scales + row * args_.x_scales_strides[0]);
      for_each<Count>([&](int i) { values[i] = values[i] * of_row * scales[i]; });
    }
    if (args_.bias) {
      for_each<Count>([&](int i) {
        values[i] += widen(*in_global<sizeof(Out)>(args_.bias + column + (exists(i) ? i : 0)));
      });
    }
    if (args_.activation == kRelu) for_each<Count>([&](int i) { values[i] = relu(values[i]); });
    if (args_.activation == kGelu) for_each<Count>([&](int i) { values[i] = gelu(values[i]); });
    if (args_.activation == kSilu) for_each<Count>([&](int i) { values[i] = silu(values[i]); });
    formula(values);

    const auto outs = narrow_all<Out>(values);
    Out* start = args_.y + row * args_.y_strides[0] + column * args_.y_strides[1];
    if (args_.y_strides[1] == 1 && exists(Count - 1) &&
        reinterpret_cast<u64>(start) % sizeof(outs) == 0) {
      store_global(in_global<sizeof(outs)>(start), outs);
    } else {
      for_each<Count>([&](int i) {
        if (exists(i)) *in_global<sizeof(Out)>(start + i * args_.y_strides[1]) = outs[i];
      });
    }
  }

  // Writes a wave's tiles, whose corner is `place`, through LDS. Transposed tiles have y's columns
  // for rows, and lie `spacing` columns apart; others lie side by side. Sharers waves hold parts of
  // the same sums, each with one of `patches`, and `meet` is a barrier among them.
  template <bool Transposed, int Sharers, class Tile, int Tiles, class Meet>
  TW_DEVICE void write(const Tile (&acc)[Tiles], const TilePlace& place, int spacing,
                       Patch* patches, u32 sharer, Meet meet) const {
    constexpr int kAcross = Tile::kColumns / 16, kWide = Tile::kLaneColumns / kAcross;
    constexpr int kRun = 256 / kWaveSize;
    const u32 line = lane_index() / (16 / kRun), first = lane_index() % (16 / kRun) * kRun;
    // One copy of the code. Registers cannot be indexed, so branches pick the patch.
    TW_NO_UNROLL
    for (int patch = 0; patch < Tiles * kAcross; ++patch) {
      const i64 row = place.row + (Transposed ? patch % kAcross * 16 : 0);
      const i64 column =
          place.column + (Transposed ? patch / kAcross * spacing : patch * 16) + first;
      if (row >= args_.m) continue;
      for_each<Tiles * kAcross>([&](int each) {
        if (each != patch) return;
        for_each<Tile::kLaneRows * kWide>([&](int i) {
          const int down = Tile::row(i / kWide), across = Tile::column(i % kWide);
          f32& sum = patches[sharer].sums[Transposed ? across : down][Transposed ? down : across];
          *in_lds<4>(&sum) = acc[each / kAcross].get(i / kWide, each % kAcross * kWide + i % kWide);
        });
      });
      meet();  // the patches are whole
      Array<f32, kRun> sums{};
      const bool is_mine = patch % Sharers == sharer && row + line < args_.m && column < args_.n;
      for_each<Sharers>([&](int each) {
        if (!is_mine) return;
        const auto part =
            load_aligned<Array<f32, kRun>>(in_lds<16>(&patches[each].sums[line][first]));
        for_each<kRun>([&](int i) { sums[i] += part[i]; });
      });
      meet();  // the patches have been read
      if (!is_mine) continue;
      if (args_.splits > 1) {
        store_global(in_global<16>(partial_at(place.split, row + line, column)), sums);
      } else {
        finish(sums, row + line, column);
      }
    }
  }

  // The second pass: each thread adds up four columns of the splits, in their order.
  template <int Threads>
  TW_DEVICE void add_splits() const {
    const u64 across = ceil_div<i64>(args_.n, 4),
              index = u64{block_index()} * Threads + thread_index();
    const i64 row = index / across, column = index % across * 4;
    release_next_kernel();
    await_previous_kernel();
    if (row >= args_.m) return;
    Array<f32, 4> sums{};
    TW_UNROLL_BY(8)
    for (int split = 0; split < args_.splits; ++split) {
      const auto part = load_aligned<Array<f32, 4>>(in_global<16>(partial_at(split, row, column)));
      for_each<4>([&](int i) { sums[i] += part[i]; });
    }
    finish(sums, row, column);
  }

 private:
  const Args& args_;
  const PackedWeight<F> weight_;
};

}  // namespace tw::scaled

#endif

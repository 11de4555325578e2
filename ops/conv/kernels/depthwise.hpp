// Depthwise convolution, which has no sum over channels for a matrix unit to do. Vectors run across
// the groups, and `args.lanes` neighbouring threads cover a block's share of them.
#ifndef TILEWRIGHT_OPS_DEPTHWISE_HPP
#define TILEWRIGHT_OPS_DEPTHWISE_HPP

#include "conv/kernels/conv_output.hpp"
#include "tilewright/device/pipeline/tile_scheduler.hpp"

namespace tw {

template <class Config>
struct DepthwiseThread {
  using T = typename Config::Element;
  using Acc = Accumulator<T>;
  static constexpr int kVector = Config::kVector, kThreads = Config::kThreads;
  using Accumulators = Array<Acc, kVector>;
  using Loaded = Bits<kVector * sizeof(T)>;

  // A thread's channels, and which of the block's pixels it takes. The last few threads take none.
  struct Seat {
    u32 block_channel, channel, lane, row, rows, rest_of_block;
    bool active;

    TW_DEVICE Seat(const ConvArgs& args) {
      const u32 width = args.lanes * kVector, across = ceil_div(args.groups, width);
      const u32 block = args.first_block + block_index();
      block_channel = block % across * width;
      rest_of_block = block / across;
      lane = thread_index() % args.lanes;
      row = thread_index() / args.lanes;
      rows = kThreads / args.lanes;
      channel = block_channel + lane * kVector;
      active = row < rows && channel < args.groups;
    }
  };

  static TW_DEVICE Accumulators widened(const Loaded& loaded) {
    Accumulators wide;
    for_each<kVector>([&](int i) { wide[i] = widen(bit_cast<Array<T, kVector>>(loaded)[i]); });
    return wide;
  }

  static TW_DEVICE void add_products(Accumulators& acc, const Accumulators& a,
                                     const Accumulators& b) {
    for_each<kVector>([&](int i) { acc[i] += a[i] * b[i]; });
  }
};

// For any filter, stride and dilation. depthwise_strips.hpp has a faster form for the common ones.
template <class Config>
class Depthwise {
  using Thread = DepthwiseThread<Config>;
  using T = typename Config::Element;
  using Out = typename Config::Out;
  using Acc = typename Thread::Acc;
  using Accumulators = typename Thread::Accumulators;
  using Loaded = typename Thread::Loaded;
  using Seat = typename Thread::Seat;
  static constexpr int kVector = Config::kVector, kThreads = Config::kThreads;
  using G = Geometry<Config::kRank, false>;
  using Cursor = typename G::Cursor;

  static TW_DEVICE Loaded gather(const ConvArgs& args, const T* at_pixel, const Cursor& pixel,
                                 const Cursor& tap) {
    return load_or_zero<sizeof(Loaded)>(at_pixel + tap.offset,
                                        G::template meet<true>(args, pixel, tap));
  }

 public:
  // Forward and backward data. The filter and its taps' places wait in LDS, and each weight that is
  // read serves kPixels pixels.
  template <class Args>
  static TW_DEVICE void apply_filter(const Args& args) {
    constexpr int kPixels = Config::kPixels, kTaps = Config::kTapsAtOnce;
    const Seat seat(args);
    const u32 taps = args.taps.size, padded_taps = ceil_div<u32>(taps, kTaps) * kTaps;
    const u32 width = args.lanes * kVector;
    Cursor* tap_cursors = reinterpret_cast<Cursor*>(block_lds<Config::kLdsBytes>());
    Acc* filter = reinterpret_cast<Acc*>(tap_cursors + ceil_div(padded_taps, 2u) * 2);
    static_assert(sizeof(Cursor) == 24, "the family's LDS budget counts on this");

    const u32 first_pixel = seat.rest_of_block * seat.rows * kPixels + seat.row;
    Cursor pixels[kPixels];
    const T* starts[kPixels];
    for_each<kPixels>([&](int p) {
      pixels[p] =
          G::template cursor<Space::pixels, true>(args, args.gathered, first_pixel + p * seat.rows);
      starts[p] = static_cast<const T*>(args.gathered.data) + seat.channel + pixels[p].offset;
    });
    for (u32 tap = thread_index(); tap < padded_taps; tap += kThreads) {
      tap_cursors[tap] = G::template cursor<Space::taps, true>(args, args.gathered, tap);
    }
    release_next_kernel();
    await_previous_kernel();
    for (u32 tap = seat.row; tap < padded_taps && seat.row < seat.rows; tap += seat.rows) {
      const T* weights = static_cast<const T*>(args.dense.data) +
                         G::template cursor<Space::taps, false>(args, args.dense, tap).offset;
      Accumulators wide;
      for_each<kVector>([&](int i) {
        const u32 group = seat.channel + i;
        wide[i] = widen(bit_cast<T>(load_or_zero<sizeof(T)>(
            weights + group * args.dense.group_stride, tap < taps && group < args.groups)));
      });
      store_aligned(filter + tap * width + seat.lane * kVector, wide);
    }
    lds_barrier();
    if (!seat.active) return;

    Accumulators acc[kPixels] = {};
    TW_NO_UNROLL
    for (u32 first_tap = 0; first_tap < taps; first_tap += kTaps) {
      Loaded loaded[kTaps][kPixels];
      for_each<kTaps>([&](int t) {
        const Cursor tap = tap_cursors[first_tap + t];
        for_each<kPixels>([&](int p) { loaded[t][p] = gather(args, starts[p], pixels[p], tap); });
      });
      for_each<kTaps>([&](int t) {
        const Accumulators weights =
            load_aligned<Accumulators>(filter + (first_tap + t) * width + seat.lane * kVector);
        for_each<kPixels>(
            [&](int p) { Thread::add_products(acc[p], weights, Thread::widened(loaded[t][p])); });
      });
    }

    const ConvTensor& result = args.result;
    for_each<kPixels>([&](int p) {
      const Cursor pixel =
          G::template cursor<Space::pixels, false>(args, result, first_pixel + p * seat.rows);
      if (pixel.at[0] < 0) return;
      finish_channels<Out, Config::kEpilogue>(
          args, static_cast<Out*>(result.data) + pixel.offset + seat.channel * result.group_stride,
          result.group_stride, seat.channel, args.groups - seat.channel, acc[p],
          epilogue_of(args).template for_run<Out, kVector, 3>(
              first_pixel + p * seat.rows, 0, seat.channel, args.groups - seat.channel));
    });
  }

  // Backward weight. A block sums kTaps taps over one split of the pixels, into the partials.
  static TW_DEVICE void correlate(const ConvArgs& args) {
    constexpr int kTaps = Config::kTapsAtOnce;
    static_assert(Config::kLdsBytes == kThreads * sizeof(Accumulators));
    const Seat seat(args);
    const u32 taps = args.taps.size, tap_groups = ceil_div<u32>(taps, kTaps);
    const u32 first_tap = seat.rest_of_block % tap_groups * kTaps,
              split = seat.rest_of_block / tap_groups;
    const u32 end = seat.active ? split_start(args.pixels.size, args.splits, split + 1) : 0;
    Cursor tap_cursors[kTaps];
    for_each<kTaps>([&](int t) {
      tap_cursors[t] = G::template cursor<Space::taps, true>(args, args.gathered, first_tap + t);
    });
    const T* x = static_cast<const T*>(args.gathered.data) + seat.channel;
    const T* dy = static_cast<const T*>(args.dense.data) + seat.channel;

    release_next_kernel();
    await_previous_kernel();
    Accumulators acc[kTaps] = {};
    TW_NO_UNROLL
    for (u32 i = split_start(args.pixels.size, args.splits, split) + seat.row; i < end;
         i += seat.rows) {
      const Cursor pixel = G::template cursor<Space::pixels, true>(args, args.gathered, i);
      const Loaded gradient = load_aligned<Loaded>(
          dy + G::template cursor<Space::pixels, false>(args, args.dense, i).offset);
      Loaded loaded[kTaps];
      for_each<kTaps>(
          [&](int t) { loaded[t] = gather(args, x + pixel.offset, pixel, tap_cursors[t]); });
      const Accumulators wide = Thread::widened(gradient);
      for_each<kTaps>(
          [&](int t) { Thread::add_products(acc[t], wide, Thread::widened(loaded[t])); });
    }

    // Each tap's sums cross LDS, where the block's rows of threads are added up in two steps.
    Acc* lds = reinterpret_cast<Acc*>(block_lds<Config::kLdsBytes>());
    const u32 width = args.lanes * kVector, parts = smaller(kThreads / width, seat.rows);
    const u32 column = thread_index() % width, part = thread_index() / width;
    TW_NO_UNROLL
    for (u32 t = 0; t < kTaps && first_tap + t < taps; ++t) {
      for_each<kTaps>([&](u32 each) {
        if (each == t) store_aligned(lds + thread_index() * kVector, acc[each]);
      });
      lds_barrier();
      Acc total = 0;
      if (part < parts) {
        for (u32 row = part; row < seat.rows; row += parts) total += lds[row * width + column];
        lds[part * width + column] = total;
      }
      lds_barrier();
      if (part == 0 && seat.block_channel + column < args.groups) {
        for (u32 row = 1; row < parts; ++row) total += lds[row * width + column];
        partial_row<Acc, Direction::backward_weight>(args, split, seat.block_channel + column,
                                                     0)[first_tap + t] = total;
      }
      lds_barrier();
    }
  }
};

}  // namespace tw

#endif

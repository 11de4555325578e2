// Depthwise convolution with the filter's width and the stride fixed. A thread takes a strip of
// pixels along w, so that each input that it loads and widens serves every tap that meets it.
#ifndef TILEWRIGHT_OPS_DEPTHWISE_STRIPS_HPP
#define TILEWRIGHT_OPS_DEPTHWISE_STRIPS_HPP

#include "conv/kernels/depthwise.hpp"

namespace tw {

template <class Config, class Args>
TW_DEVICE void depthwise_strips(const Args& args) {
  using Thread = DepthwiseThread<Config>;
  using T = typename Thread::T;
  using Acc = typename Thread::Acc;
  using Accumulators = typename Thread::Accumulators;
  using Loaded = typename Thread::Loaded;
  constexpr int kVector = Config::kVector, kPixels = Config::kPixels, kLines = Config::kLinesAtOnce;
  constexpr int kWidth = Config::kWidth, kStep = Config::kStep;
  constexpr int kSpan = (kPixels - 1) * kStep + kWidth;
  // Lanes read their weights 16 bytes at a time, side by side.
  constexpr int kPiece = smaller(kVector, 4), kPieces = kVector / kPiece;
  // Backward data's taps step backwards, so its filter is mirrored as it is read.
  constexpr bool kMirrored = Config::kDirection == Direction::backward_data;

  const typename Thread::Seat seat(args);
  const ConvAxis &w = args.axes[0], &h = args.axes[1];
  const u32 height = args.taps.dimensions[2].length;
  u32 image = seat.rest_of_block * seat.rows + seat.row;
  const bool active = seat.active && image < args.pixels.size;
  const i32 x = split_off(image, args.pixels.dimensions[0]) * kPixels;
  const i32 y = split_off(image, args.pixels.dimensions[1]);
  const auto corner = [&](const ConvTensor& tensor) {
    const i64* along = tensor.pixels.along;
    return i64{x} * i32(along[0]) + i64{y} * i32(along[1]) + i64{i32(image)} * i32(along[3]);
  };

  const i32 pitch = (kMirrored ? -1 : 1) * i32(args.gathered.taps.along[0]);
  const i32 back = kMirrored ? kWidth - 1 : 0, left = i32(w.origin) + x * kStep - back;
  const i32 top = i32(h.origin) + y * i32(h.pixel_step);
  const T* start = static_cast<const T*>(args.gathered.data) + seat.channel +
                   corner(args.gathered) - i64{back} * pitch;
  Loaded loaded[kLines][kSpan];
  const auto load_lines = [&](i32 first) {
    for_each<kLines>([&](int i) {
      const i32 line = first + i;
      const bool inside =
          active && u32(line) < height && u32(top + line * i32(h.tap_step)) < u32(h.length);
      const u32 width = inside ? w.length : 0;
      const T* source = start + i64{line} * i32(args.gathered.taps.along[1]);
      for_each<kSpan>([&](int j) {
        loaded[i][j] = load_or_zero<sizeof(Loaded)>(source + i64{j} * pitch, u32(left + j) < width);
      });
    });
  };

  release_next_kernel();
  await_previous_kernel();
  load_lines(0);
  auto* filter = reinterpret_cast<Array<Acc, kPiece>*>(block_lds<Config::kLdsBytes>()) + seat.lane;
  for (u32 tap = seat.row; tap < kWidth * height && seat.active; tap += seat.rows) {
    const ConvTensor& dense = args.dense;
    const u32 across = kMirrored ? kWidth - 1 - tap % kWidth : tap % kWidth;
    const T* weights = static_cast<const T*>(dense.data) + across * dense.taps.along[0] +
                       tap / kWidth * dense.taps.along[1] + seat.channel * dense.group_stride;
    Accumulators wide;
    for_each<kVector>([&](int i) {
      wide[i] = widen(bit_cast<T>(load_or_zero<sizeof(T)>(weights + i * dense.group_stride,
                                                          seat.channel + i < args.groups)));
    });
    for_each<kPieces>([&](int piece) {
      store_aligned(filter + (tap * kPieces + piece) * args.lanes,
                    bit_cast<Array<Array<Acc, kPiece>, kPieces>>(wide)[piece]);
    });
  }
  lds_barrier();
  if (!active) return;

  Accumulators acc[kPixels] = {};
  TW_NO_UNROLL
  for (u32 first = 0; first < height; first += kLines) {
    if (first > 0) load_lines(first);
    for_each<kLines>([&](int i) {
      if (i > 0 && first + i >= height) return;
      Array<Array<Acc, kPiece>, kPieces> weights[kWidth];
      for_each<kWidth * kPieces>([&](int piece) {
        weights[piece / kPieces][piece % kPieces] = load_aligned<Array<Acc, kPiece>>(
            filter + ((first + i) * kWidth * kPieces + piece) * args.lanes);
      });
      for_each<kSpan>([&](int j) {
        const Accumulators wide = Thread::widened(loaded[i][j]);
        for_each<kPixels>([&](int p) {
          const int tap = j - p * kStep;
          if (tap < 0 || tap >= kWidth) return;
          Thread::add_products(acc[p], bit_cast<Accumulators>(weights[tap]), wide);
        });
      });
    });
  }

  using Out = typename Config::Out;
  const ConvTensor& result = args.result;
  Out* line = static_cast<Out*>(result.data) + corner(result) + seat.channel * result.group_stride;
  const auto address = [&](int p) { return line + i64{p} * i32(result.pixels.along[0]); };
  const u32 pixels = args.line_pixels - x;
  if (!kHasEpilogue<Args> && only_rounds(args) && args.result_takes_vectors &&
      seat.channel + kVector <= args.groups) {
    for_each<kPixels>([&](u32 p) {
      Array<Out, kVector> outs;
      for_each<kVector>([&](int i) { outs[i] = narrow<Out>(acc[p][i]); });
      if (p < pixels) store_global(address(p), outs);
    });
    return;
  }
  // One copy of the general code. Registers cannot be indexed, so the sums move up instead.
  TW_NO_UNROLL
  for (u32 p = 0; p < smaller<u32>(kPixels, pixels); ++p) {
    const auto formula = epilogue_of(args).template for_run<Out, kVector>(
        {{x + p, y, 0, image}, 0}, seat.channel, args.groups - seat.channel);
    finish_channels<Out, Config::kEpilogue>(args, address(p), result.group_stride, seat.channel,
                                            args.groups - seat.channel, acc[0], formula);
    for_each<kPixels - 1>([&](int i) { acc[i] = acc[i + 1]; });
  }
}

}  // namespace tw

#endif

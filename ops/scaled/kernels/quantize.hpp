// Activations to f8. A team of threads takes the values that share a scale, in runs of eight.
#ifndef TILEWRIGHT_SCALED_QUANTIZE_HPP
#define TILEWRIGHT_SCALED_QUANTIZE_HPP

#include "scaled/kernels/layout.hpp"
#include "tilewright/device/tile/register_tile.hpp"

namespace tw::scaled {

// The scale of values whose largest finite magnitude is `most`. Zeros get 1.
TW_DEVICE f32 float8_scale(f32 most) {
  constexpr f32 kLargestCode = kFnuz ? 240 : 448, kLeastNormal = 0x1p-126f;
  return most == 0 ? 1 : larger(most / kLargestCode, kLeastNormal);
}

template <Format F, class T, int Threads, class Args>
TW_DEVICE void quantize(const Args& args) {
  constexpr bool kByRow = F == Format::f8_rowwise;
  constexpr int kRun = 8, kTeam = kByRow ? Threads : kStepDepth / kRun,
                kWaves = Threads / kWaveSize;
  const i64 across = kByRow ? 1 : ceil_div<i64>(args.columns, kStepDepth);
  const bool by_vectors = args.x_strides[1] == 1 &&
                          (reinterpret_cast<u64>(args.x) / sizeof(T) |
                           reinterpret_cast<u64>(args.codes) | args.x_strides[0] | args.columns) %
                                  kRun ==
                              0;
  release_next_kernel();
  await_previous_kernel();

  const i64 group = i64{block_index()} * (Threads / kTeam) + thread_index() / kTeam;
  const i64 row = kByRow ? group : u32(group) / u32(across), part = group - row * across;
  const i64 first = part * kStepDepth + thread_index() % kTeam * kRun;
  const i64 end = row >= args.rows ? 0
                  : kByRow         ? args.columns
                                   : smaller(args.columns, (part + 1) * kStepDepth);
  const auto load_run = [&](i64 column) {
    const T* start = args.x + row * args.x_strides[0] + column * args.x_strides[1];
    Array<T, kRun> run{};
    if (by_vectors && column < end) return load_aligned<Array<T, kRun>>(in_global<16>(start));
    for_each<kRun>([&](int i) {
      if (column + i < end) run[i] = *in_global<sizeof(T)>(start + i * args.x_strides[1]);
    });
    return run;
  };

  // An infinity saturates and a NaN stays, and neither spoils the scale of the others.
  f32 most = 0;
  const auto include = [&](const Array<T, kRun>& run) {
    for_each<kRun>([&](int i) {
      const f32 size = bit_cast<f32>(bit_cast<u32>(widen(run[i])) & 0x7fffffff);
      most = size < infinity() ? larger(most, size) : most;
    });
  };
  const Array<T, kRun> held = load_run(first);
  include(held);
  for (i64 column = first + kTeam * kRun; kByRow && column < end; column += kTeam * kRun) {
    include(load_run(column));
  }
  for (int mask = 1; mask < smaller(kTeam, kWaveSize); mask *= 2) {
    most = larger(most, shuffle_xor(most, mask));
  }
  if constexpr (kByRow) {
    f32* of_waves = reinterpret_cast<f32*>(block_lds<4 * kWaves>());
    if (lane_index() == 0) *in_lds<4>(of_waves + thread_index() / kWaveSize) = most;
    lds_barrier();  // every wave's largest magnitude is there
    for_each<kWaves>([&](int wave) { most = larger(most, *in_lds<4>(of_waves + wave)); });
  }

  const f32 scale = float8_scale(most);
  if (thread_index() % kTeam == 0 && row < args.rows) {
    *in_global<4>(args.scales + row * args.scales_strides[0] + part * args.scales_strides[1]) =
        scale;
  }
  for (i64 column = first; column < end; column += kTeam * kRun) {
    const Array<T, kRun> run = column == first ? held : load_run(column);
    Array<f8, kRun> codes;
    for_each<kRun>([&](int i) { codes[i] = narrow<f8>(widen(run[i]) / scale); });
    f8* start = args.codes + row * args.columns + column;
    if (by_vectors) {
      store_global(in_global<kRun>(start), codes);
    } else {
      for_each<kRun>([&](int i) {
        if (column + i < end) *in_global<1>(start + i) = codes[i];
      });
    }
  }
}

}  // namespace tw::scaled

#endif

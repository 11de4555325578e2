// scaled_gemm on any target with matrix units. x passes through LDS, and each wave streams its own
// rows of the weights, one K step ahead. For few rows of x, waves also share out K, so that small
// tiles still keep many loads in flight.
#ifndef TILEWRIGHT_SCALED_MMA_HPP
#define TILEWRIGHT_SCALED_MMA_HPP

#include "scaled/kernels/scaled_output.hpp"
#include "scaled/kernels/wave_product.hpp"
#include "tilewright/device/pipeline/pipelined.hpp"

namespace tw::scaled {

template <class Config, class Args>
class MmaGemm {
  static constexpr Format F = Config::kFormat;
  static constexpr int kTileM = Config::kTileM, kTileN = Config::kTileN;
  static constexpr int kWavesN = Config::kWavesN, kWavesK = Config::kWavesK;
  static constexpr int kThreads = kWavesN * kWavesK * kWaveSize, kDepth = kWavesK * kStepDepth;
  static constexpr int kScales = F == Format::f8_block128 ? kWavesK * kTileM : 0;
  static_assert(kScales <= kThreads);

  using Atom = WeightAtom<typename Config::Atom>;
  using Product = WaveProduct<F, Atom, kTileN / kWavesN / 16, kTileM>;
  using X = Choose<Layout<F>::kFloat8, f8, typename Config::Out>;
  struct AsStored : AtomTraits {
    using Element = X;
  };
  using XTile = LdsTile<AsStored, kTileM, kDepth>;

  // The loads of a stage. Columns of x that lie apart are gathered one by one.
  struct Pending {
    static constexpr bool kForWarpgroup = false;
    PendingLoad<XTile, kThreads, false> rows;
    const Args* args;
    XTile* tile;
    i64 row, first_k, end_k;
    f32 scale;
    f32* scale_place;

    TW_DEVICE void deposit() const {
      if (args->x_strides[1] == 1) {
        rows.deposit();
      } else {
        gather();
      }
      if (int(thread_index()) < kScales) *in_lds<4>(scale_place) = scale;
    }

    TW_DEVICE void gather() const {
      TW_NO_UNROLL
      for (u32 i = opaque(thread_index()); i < kTileM * kDepth; i = opaque(i + kThreads)) {
        const i64 r = row + i / kDepth, k = first_k + i % kDepth;
        const X* value = args->x + r * args->x_strides[0] + k * args->x_strides[1];
        store_aligned(in_lds<sizeof(X)>(tile->address(i / kDepth, i % kDepth)),
                      load_or_zero<sizeof(X)>(value, r < args->m && k < end_k));
      }
    }
  };

 public:
  static TW_DEVICE void run(const Args& args) {
    auto& stages = lds_as<XTile[Config::kStages], Config::kLdsBytes>();
    const auto scales_of = [&](const XTile& tile) {
      return reinterpret_cast<f32*>(stages + Config::kStages) + (&tile - stages) * kScales;
    };
    const PackedWeight<F> weight(args.weight, args.n, args.k);
    TilePlace place = TileScheduler<kTileM, kTileN, 8, Config::kChiplets>(
        args.m, args.n, 1, args.splits)[block_index()];
    const u32 first = split_start(weight.steps, args.splits, place.split);
    const u32 end = split_start(weight.steps, args.splits, place.split + 1);
    const i64 end_k = smaller(args.k, i64{end} * kStepDepth);
    const u32 wave = wave_index(), wave_k = wave % kWavesK;
    place.column += wave / kWavesK * (kTileN / kWavesN);
    release_next_kernel();
    await_previous_kernel();

    const auto fill = [&](XTile& tile, u32 round) {
      const u32 step = first + round * kWavesK;
      Pending pending{{},
                      &args,
                      &tile,
                      place.row,
                      i64{step} * kStepDepth,
                      end_k,
                      0,
                      scales_of(tile) + thread_index()};
      const bool has_rows = args.x_strides[1] == 1;
      if (has_rows || !kHasAsyncCopies) {
        const GlobalMatrix x(args.x, has_rows ? args.m : 0, end_k, args.x_strides[0]);
        pending.rows = start_load<kThreads>(tile, x.from(place.row, pending.first_k));
      }
      if constexpr (kScales > 0) {
        const i64 row = place.row + thread_index() % kTileM,
                  column = step + thread_index() / kTileM;
        const f32* scale =
            args.x_scales + row * args.x_scales_strides[0] + column * args.x_scales_strides[1];
        pending.scale = bit_cast<f32>(
            load_or_zero<4>(scale, thread_index() < kScales && row < args.m && column < end));
      }
      return pending;
    };

    Product product{};
    typename Product::Step next;
    if (first < end) next.load(weight, place.column, smaller(first + wave_k, end - 1));
    pipelined(stages, ceil_div<u32>(end - first, kWavesK), fill, [&](const XTile& tile, u32 round) {
      const u32 step = first + round * kWavesK + wave_k;
      const typename Product::Step now = next;
      next.load(weight, place.column, smaller(step + kWavesK, end - 1));
      schedule_barrier();  // or the loads sink to their first use
      if (kWavesK > 1 && step >= end) return;
      product.add(now, tile.from(0, wave_k * kStepDepth), scales_of(tile) + wave_k * kTileM);
    });

    Patch* patches = lds_as<Patch[kWavesN * kWavesK], Config::kLdsBytes>() + (wave - wave_k);
    Output<F, typename Config::Out, Args>(args).template write<true, kWavesK>(
        product.acc, place, 16, patches, wave_k,
        [] { kWavesK > 1 ? lds_barrier() : wave_barrier(); });
  }
};

}  // namespace tw::scaled

#endif

// scaled_gemm on sm_90a as the transposed product. The weights are wgmma's A, which may come from
// registers, so they are widened on their way there. x is B, which may have as few as 16 rows.
#ifndef TILEWRIGHT_SCALED_WGMMA_HPP
#define TILEWRIGHT_SCALED_WGMMA_HPP

#include "scaled/kernels/code_tile.hpp"
#include "scaled/kernels/hopper_ring.hpp"

#if defined(TW_NVIDIA)

namespace tw::scaled {

template <class Config, class Args>
class WgmmaGemm {
  static constexpr Format F = Config::kFormat;
  using L = Layout<F>;
  using Feed = HopperRing<Config, Args>;
  using Ring = typename Feed::Ring;
  using Codes = CodeTile<F, typename Feed::Atom>;
  using Tile = RegisterTile<typename Feed::Atom, 16, Config::kTileM>;
  static constexpr int kGroupsK = Config::kGroupsK, kGroupsN = Config::kConsumers / kGroupsK;
  static constexpr int kPanels = Config::kTileN / kPanelRows / kGroupsN;  // of a consumer
  static constexpr int kHalf = kStepDepth / 2;

 public:
  static TW_DEVICE void run(const Args& args) {
    const Feed feed(args);
    feed.run([&](Ring ring, u32 wave) {
      const u32 group = wave / (4 * kGroupsN), wave_n = wave % (4 * kGroupsN);
      const u32 panel = wave_n / 4 * kPanels, row = wave_n % 4 * 16;
      feed.for_each_tile(group, [&](const typename Feed::Work& work, auto) {
        Tile acc[kPanels]{};
        const u32 steps = work.end_step - work.first_step;
        if constexpr (L::kFloat8) {
          multiply_float8(acc, ring, panel, steps);
        } else if constexpr (Config::kTileM <= 32) {
          multiply_few_rows(acc, ring, panel, row, steps);
        } else {
          multiply(acc, ring, panel, row, steps);
        }
        TilePlace place = work.place;
        place.column += panel * kPanelRows + row;
        Patch* patches = reinterpret_cast<Patch*>(Feed::patches()) + wave_n * kGroupsK;
        Output<F, typename Config::Out, Args>(args).template write<true, kGroupsK>(
            acc, place, kPanelRows, patches, group,
            [=] { kGroupsK > 1 ? await_named<kGroupsK * kWaveSize>(1 + wave_n) : wave_barrier(); });
      });
    });
  }

 private:
  static TW_DEVICE Codes codes_of(const Ring& ring, u32 panel, u32 row) {
    Codes codes;
    codes.load(&ring->weights[panel * L::kBlockBytes], row);
    return codes;
  }

  // A step's time is its latency here, so the next one's codes are read while it is multiplied. The
  // few sums of a step are cheaper to scale than its weights of w4a16_g128.
  static TW_DEVICE void multiply_few_rows(Tile (&acc)[1], Ring& ring, u32 panel, u32 row,
                                          u32 steps) {
    constexpr bool kScalesSums = F == Format::w4a16_g128;
    if (steps == 0) return;
    ring.await_full();
    Codes codes = codes_of(ring, panel, row);
    Tile part{};
    pin(acc[0]);
    Tile& sums = kScalesSums ? part : acc[0];
    TW_NO_UNROLL
    for (u32 step = 0; step < steps; ++step) {
      const auto scales = RegisterTile<typename Feed::Atom, 16, 1>::from_lane_grid(
          [&](int r, int) { return kScalesSums ? codes.scale(r, 0) : 1; });
      for_each<2>([&](int half) {
        const auto weights =
            pinned(codes.template operand<kHalf, F == Format::mxfp4>(half * kHalf));
        wgmma_begin();
        for_each<kHalf / 16>([&](int deep) {
          wgmma_issue(sums, weights, ring->x.from(0, half * kHalf), deep,
                      !kScalesSums || half > 0 || deep > 0);
        });
        wgmma_commit();
      });
      const PhaseBarrier empty = ring.empty();
      ring.advance();
      if (step + 1 < steps) {
        ring.await_full();
        codes = codes_of(ring, panel, row);
      }
      mma_wait<0>(sums);
      Ring::release(empty);
      if constexpr (kScalesSums) acc[0] = acc[0] + part * scales;
    }
  }

  // Half a K step is widened, with its scales, while the half before it is multiplied.
  static TW_DEVICE void multiply(Tile (&acc)[kPanels], Ring& ring, u32 panel, u32 row, u32 steps) {
    PhaseBarrier previous{};
    TW_NO_UNROLL
    for (u32 step = 0; step < steps; ++step, ring.advance()) {
      ring.await_full();
      for_each<kPanels>([&](int p) {
        const Codes codes = codes_of(ring, panel + p, row);
        for_each<2>([&](int half) {
          const auto weights = codes.template operand<kHalf, L::kNibbles>(half * kHalf);
          mma_async(acc[p], weights, ring->x.from(0, half * kHalf));
          mma_wait<1>();
          if (p == 0 && half == 0 && step > 0) Ring::release(previous);
        });
      });
      previous = ring.empty();
    }
    mma_wait<0>();
    for_each<kPanels>([&](int p) { pin(acc[p]); });
    if (steps > 0) Ring::release(previous);
  }

  // wgmma keeps about 14 bits of an f8 sum, so each K step's is scaled and added up in f32.
  static TW_DEVICE void multiply_float8(Tile (&acc)[kPanels], Ring& ring, u32 panel, u32 steps) {
    Tile part;
    TW_NO_UNROLL
    for (u32 step = 0; step < steps; ++step, ring.advance()) {
      ring.await_full();
      for_each<kPanels>([&](int p) {
        mma_async(part, ring->weights.from((panel + p) * kPanelRows), ring->x, false);
        const auto factors =
            RegisterTile<typename Feed::Atom, 1, Config::kTileM>::from_lane_grid([&](int, int c) {
              const auto& scales = Feed::scales_of(ring);
              return F == Format::f8_rowwise
                         ? 1
                         : scales.rows[Tile::column(c)] * scales.panels[panel + p];
            });
        mma_wait<0>(part);
        if (p == kPanels - 1) Ring::release(ring.empty());
        acc[p] = acc[p] + part * factors;
      });
    }
  }
};

}  // namespace tw::scaled

#endif
#endif

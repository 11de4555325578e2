// The producer warps of the Hopper backward kernel. One picks the block's tiles and loads their
// rows, and one loads the columns of each step.
#ifndef TILEWRIGHT_ATTENTION_HOPPER_BACKWARD_PRODUCER_HPP
#define TILEWRIGHT_ATTENTION_HOPPER_BACKWARD_PRODUCER_HPP

#include "attention/kernels/hopper_backward_shared.hpp"

#if defined(TW_NVIDIA)

namespace tw::attention {

template <class Config, class Args>
class HopperBackwardProducer {
  using Shared = HopperBackwardShared<Config>;
  using Work = typename Shared::Work;
  using Workspace = BackwardWorkspace<typename Shared::Atom, Args>;
  static constexpr int kStep = Config::kStep, kBoxLines = Config::kBoxLines;
  static constexpr int kLead = 2;  // the next tile is drawn when this many steps are left to load

 public:
  static TW_DEVICE void run(const Args& args, Shared& shared, u32 warp) {
    if (warp == 0 && lane_index() == 0) schedule_and_load_rows(args, shared);
    if (warp == 1) load_columns(args, shared);
  }

 private:
  template <class Pair>
  static TW_DEVICE void load_pair(const Args& args, Pair& pair, bool of_keys, PhaseBarrier done,
                                  int batch, int head, int row) {
    const auto load_tile = [&](auto& tile, const TensorMap& map, int boxes) {
      constexpr u32 kLines = decltype(pair.qk)::kLines;
      TW_NO_UNROLL
      for (u32 line = 0; line < kLines; line += kBoxLines) {
        TW_UNROLL
        for (int box = 0; box < boxes; ++box) {
          load_box(lds_address(&tile) + (box * kLines + line) * 128, map, done, 64 * box,
                   row + line, head, batch);
        }
      }
    };
    load_tile(pair.qk, of_keys ? args.k_map : args.q_map, Config::kLdsDimQk / 64);
    load_tile(pair.values, of_keys ? args.v_map : args.d_o_map, Config::kLdsDimV / 64);
  }

  // Tiles of keys come first, since they take longer. After its first, a block draws from a
  // counter.
  static TW_DEVICE void schedule_and_load_rows(const Args& args, Shared& shared) {
    using Tiles = BackwardTiles<Shared::kTile, Args>;
    constexpr u32 kParts = Config::kTogether ? 1 : 2;
    const Tiles of_keys{args, Side::keys, static_cast<u32>(args.splits) * kParts};
    const Tiles of_queries{args, Side::queries};
    const u32 count = of_keys.count() + (Config::kAtomic ? 0 : of_queries.count());
    auto works = shared.work_ring();
    auto ring = shared.row_ring();
    prefetch_map(args.q_map), prefetch_map(args.k_map);
    prefetch_map(args.v_map), prefetch_map(args.d_o_map);
    await_previous_kernel();
    TW_NO_UNROLL
    for (u32 index = block_index(), drawn = 0; index < count;
         index = args.blocks + draw_ticket(Workspace{args}.counter())) {
      const bool by_keys = Config::kAtomic || index < of_keys.count();
      const Tiles tiles{args, by_keys ? Side::keys : Side::queries, by_keys ? of_keys.parts : 1};
      const BackwardTile tile = tiles[by_keys ? index : index - of_keys.count()];
      if (tile.rows == 0) continue;
      const Pass half = tile.part % 2 ? Pass::dk : Pass::dv;
      const int split = tile.part / kParts;
      works.await_empty();
      *works = {by_keys ? (Config::kTogether ? Pass::dk_and_dv : half) : Pass::dq, split, tile,
                typename Shared::Walk(args, tiles.side, tile, split)};
      works.full().template arrive_at<1>(0);
      works.advance();
      ring.await_empty();
      ring.full().arrive_expecting(sizeof(*ring));
      load_pair(args, *ring, by_keys, ring.full(), tile.batch, tile.head,
                tile.row_start + tile.first);
      ring.advance();
      // A long tile that is drawn early could have gone to a block that is free sooner.
      shared.drawing().await_phase(drawn++ % 2);
    }
    works.await_empty();
    works->pass = Pass::none;
    works.full().template arrive_at<1>(0);
  }

  static TW_DEVICE void load_columns(const Args& args, Shared& shared) {
    auto ring = shared.column_ring();
    await_previous_kernel();
    TW_NO_UNROLL
    for (auto works = shared.work_ring();; works.advance()) {
      works.await_full();
      const Work& work = *works;
      if (work.pass == Pass::none) return;
      const bool of_keys = !Config::kAtomic && work.pass == Pass::dq;
      auto walk = work.walk;
      const auto allow_draw = [&] {
        if (lane_index() == 0) shared.drawing().template arrive_at<1>(0);
      };
      if (walk.steps < kLead) allow_draw();
      TW_NO_UNROLL
      for (; walk.steps > 0; walk.advance(), ring.advance()) {
        if (walk.steps == kLead) allow_draw();
        load_step(args, shared, ring, work.tile, walk, of_keys);
      }
      wave_barrier();
      works.release(works.empty());
    }
  }

  // Past the sequence's end, an infinite lse makes every weight zero.
  static TW_DEVICE void load_step(const Args& args, Shared& shared,
                                  const typename Shared::ColumnRing& ring, const BackwardTile& tile,
                                  const typename Shared::Walk& walk, bool of_keys) {
    constexpr int kEach = ceil_div(kStep, kWaveSize);
    const int row = tile.column_start + walk.column, lane = lane_index();
    const int queries = of_keys ? 0 : smaller(tile.mask.keys - walk.column, kStep);
    const u32 first = Workspace{args}.query_index(tile.batch, walk.head, row) + lane;
    f32 lse[kEach], delta[kEach];
    for_each<kEach>([&](int i) {
      const bool exists = lane + i * kWaveSize < queries;
      lse[i] = exists ? (args.lse + first)[i * kWaveSize] : infinity();
      delta[i] = exists ? (Workspace{args}.deltas() + first)[i * kWaveSize] : 0;
    });
    ring.await_empty();
    if (lane == 0) load_pair(args, *ring, of_keys, ring.full(), tile.batch, walk.head, row);
    auto& statistics = shared.statistics_of(ring);
    for_each<kEach>([&](int i) {
      if (of_keys || lane + i * kWaveSize >= kStep) return;
      statistics.lse[lane + i * kWaveSize] = lse[i] * kLog2OfE;
      statistics.delta[lane + i * kWaveSize] = delta[i];
    });
    wave_barrier();
    if (lane == 0) ring.full().arrive_expecting(sizeof(*ring));
  }
};

}  // namespace tw::attention

#endif
#endif

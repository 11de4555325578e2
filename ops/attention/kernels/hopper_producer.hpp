// The producer warps of the Hopper kernel. One picks the block's tiles and loads their keys, one
// loads the queries and one the values, so that none waits for another's stage.
#ifndef TILEWRIGHT_ATTENTION_HOPPER_PRODUCER_HPP
#define TILEWRIGHT_ATTENTION_HOPPER_PRODUCER_HPP

#include "attention/kernels/hopper_shared.hpp"

#if defined(TW_NVIDIA)

namespace tw::attention {

template <class Config, class Args>
class HopperProducer {
  using Shared = HopperShared<Config>;
  using T = typename Config::Element;
  static constexpr int kKeys = Config::kKeys;

 public:
  static TW_DEVICE void run(const Args& args, Shared& shared, u32 warp) {
    if (warp == 0 && lane_index() == 0) schedule_and_load_keys(args, shared);
    if (warp == 1 && lane_index() == 0) load_queries(args, shared);
    if (warp == 2) load_values(args, shared);
  }

 private:
  template <class Tile>
  static TW_DEVICE void load_rows(Tile& lds, const TensorMap& map, PhaseBarrier done, int batch,
                                  int head, int row) {
    done.arrive_expecting(sizeof(Tile));
    for_each<Tile::kLineLength / 64>([&](int box) {
      load_box(lds_address(&lds) + box * Tile::kLines * 128, map, done, 64 * box, row, head, batch);
    });
  }

  // Tiles of unequal work are drawn from a counter. Otherwise the blocks take turns, forwards and
  // backwards, which evens out a falling series.
  static TW_DEVICE u32 index_in(const Args& args, u32 round) {
    const u32 blocks = args.blocks;
    if (round > 0 && args.counts_tiles) {
      return blocks + draw_ticket(static_cast<u32*>(args.workspace));
    }
    return round * blocks + (round % 2 ? blocks - 1 - block_index() : block_index());
  }

  static TW_DEVICE void schedule_and_load_keys(const Args& args, Shared& shared) {
    const QueryTiles<64 * Config::kConsumers, Args> tiles{args};
    auto works = shared.work_ring();
    auto ring = shared.key_ring();
    prefetch_map(args.k_map);
    await_previous_kernel();
    TW_NO_UNROLL
    for (u32 round = 0, index; (index = index_in(args, round)) < tiles.count(); ++round) {
      const QueryTile tile = tiles[index];
      if (tile.rows == 0) continue;
      const Range keys = tile.keys();
      const int steps = larger(ceil_div(keys.length(), kKeys), 1);
      const int row = tile.query_start + tile.first;
      works.await_empty();
      *works = {tile,
                keys.begin,
                steps,
                row_of(args.o, args.o_strides, tile.batch, tile.head, row),
                args.lse + (tile.batch * args.heads + tile.head) * args.seq_q + row,
                args.has_sinks ? args.sinks[tile.head] : -infinity()};
      works.full().template arrive_at<1>(0);
      works.advance();
      TW_NO_UNROLL
      for (int step = 0; step < steps; ++step, ring.advance()) {
        ring.await_empty();
        load_rows(*ring, args.k_map, ring.full(), tile.batch, tile.kv_head,
                  tile.key_start + keys.begin + step * kKeys);
      }
    }
    works.await_empty();
    works->steps = 0;
    works.full().template arrive_at<1>(0);
  }

  template <class Load>
  static TW_DEVICE void for_each_work(Shared& shared, Load load) {
    TW_NO_UNROLL
    for (auto works = shared.work_ring();; works.advance()) {
      works.await_full();
      if (works->steps == 0) return;
      load(*works);
      works.release(works.empty());
    }
  }

  static TW_DEVICE void load_queries(const Args& args, Shared& shared) {
    auto ring = shared.query_ring();
    prefetch_map(args.q_map);
    for_each_work(shared, [&](const Work<T>& work) {
      const QueryTile& tile = work.tile;
      ring.await_empty();
      load_rows(*ring, args.q_map, ring.full(), tile.batch, tile.head,
                tile.query_start + tile.first);
      ring.advance();
    });
  }

  // TMA gives zeros past the tensor's end, but not past a sequence's. A weight of zero would not
  // stop a NaN there, so this warp clears those lines before it passes the stage on.
  static TW_DEVICE void load_values(const Args& args, Shared& shared) {
    auto ring = shared.value_ring();
    u32 overhangs = 0;
    if (lane_index() == 0) prefetch_map(args.v_map);
    for_each_work(shared, [&](const Work<T>& work) {
      const QueryTile& tile = work.tile;
      const int end = tile.keys().length() ? tile.mask.keys : work.first_key;
      const bool ends_inside = tile.key_start + end < args.seq_k;
      TW_NO_UNROLL
      for (int step = 0; step < work.steps; ++step, ring.advance()) {
        const int key = work.first_key + step * kKeys;
        const bool clears = ends_inside && end - key < kKeys;
        ring.await_empty();
        if (lane_index() == 0) {
          load_rows(*ring, args.v_map, clears ? shared.overhang() : ring.full(), tile.batch,
                    tile.kv_head, tile.key_start + key);
        }
        if (clears) {
          shared.overhang().await_phase(overhangs++ % 2);
          clear_lines(*ring, end - key);
          if (lane_index() == 0) ring.full().template arrive_at<1>(0);
        }
        wave_barrier();
      }
    });
  }

  static TW_DEVICE void clear_lines(typename Shared::ValueLds& values, u32 first) {
    TW_NO_UNROLL
    for (u32 byte = first * 128 + lane_index() * 16; byte < kKeys * 128; byte += kWaveSize * 16) {
      for_each<Config::kLdsDimV / 64>(
          [&](int box) { store_aligned(values.bytes + box * kKeys * 128 + byte, Bits<16>{}); });
    }
    publish_lds_writes();
    wave_barrier();
  }
};

}  // namespace tw::attention

#endif
#endif

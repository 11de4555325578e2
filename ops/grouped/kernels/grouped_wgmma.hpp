// The grouped product for sm_90a. Blocks stay resident. One producer warpgroup loads the weights by
// TMA and gathers x's rows by cp.async, and one or two consumer warpgroups multiply.
//
// The weights are wgmma's A and x's rows its columns. Their number is then the instruction's width,
// which each tile chooses for itself, so a group costs its own rows and not a whole tile's.
#ifndef TILEWRIGHT_GROUPED_GROUPED_WGMMA_HPP
#define TILEWRIGHT_GROUPED_GROUPED_WGMMA_HPP

#include "grouped/kernels/gathered_rows.hpp"
#include "grouped/kernels/tile_claims.hpp"
#include "tilewright/device/tiles.hpp"

#if defined(TW_NVIDIA)

namespace tw::grouped {

// Weights is DenseBoxes or PackedBlocks. Each consumer has one or two parts of 64 columns.
template <class Config, class Weights>
class WgmmaKernel {
  using T = typename Config::Element;
  static constexpr int kTileM = Config::kTileM, kDepth = Config::kTileK, kStages = Config::kStages;
  static constexpr int kConsumers = Config::kConsumers, kParts = Config::kTileN / 64 / kConsumers;
  using Sums = RegisterTile<WarpgroupAtom<T>, 16, kTileM>;
  using Tiles = GroupTiles<kTileM, 128 * (kConsumers + 1)>;
  using XTile = LdsTile<WarpgroupAtom<T>, kTileM, kDepth>;

  struct Stage {
    XTile x;
    typename Weights::Tile weights[kConsumers][kParts];
  };
  using Ring = MbarrierRing<Stage, kStages>;

  // 16 rows of a part's results, on their way out.
  struct alignas(128) Patch {
    char bytes[16 * 128];

    TW_DEVICE char* at(u32 row, u32 vector) { return bytes + row * 128 + (vector ^ row % 8) * 16; }
  };

  struct Lds {
    Stage stages[kStages];
    Patch patches[kConsumers][2][kParts];
    GroupTile tiles[kStages];  // the tile that starts in each stage; one without rows is the end
    u64 barriers[Ring::kBarrierBytes / 8];
    typename Tiles::Table table;
  };

 public:
  static TW_DEVICE void run(const Product<T>& product, const Weights& weights, void* counter) {
    Lds& lds = lds_as<Lds, Config::kLdsBytes>();
    const Ring ring(lds.stages, lds.barriers);
    if (thread_index() == 0) {
      weights.prefetch();
      ring.initialize(4 * kConsumers, 1 + 128);
    }
    release_next_kernel();
    await_previous_kernel();
    const Tiles tiles(lds.table, product.groups, ceil_div(product.n, tile_width(product)));

    const u32 warpgroup = wave_index() / 4;
    if (warpgroup == 0) {
      if constexpr (kConsumers > 1) shrink_registers<72>();
      produce(product, weights, tiles, {counter, tiles.count()}, lds, ring);
    } else {
      if constexpr (kConsumers > 1) grow_registers<216>();
      consume(product, weights, warpgroup - 1, lds, ring);
    }
  }

 private:
  static TW_DEVICE u32 tile_width(const Product<T>& product) {
    return Config::kTileN >> product.is_gated;
  }

  static TW_DEVICE Columns columns_of(const Product<T>& product, const GroupTile& tile,
                                      u32 consumer, u32 part) {
    const u32 column = (tile.across * kConsumers + consumer) * (tile_width(product) / kConsumers);
    return product.template columns<64>(tile.group, column, part);
  }

  static TW_DEVICE GroupTile& tile_at(Lds& lds, const Ring& ring) {
    return lds.tiles[ring.stage()];
  }

  static TW_DEVICE void produce(const Product<T>& product, const Weights& weights,
                                const Tiles& tiles, TileClaims claims, Lds& lds, Ring ring) {
    const bool leads = thread_index() == 0;
    TW_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
      if (leads) {
        const u32 index = is_first ? claims.first() : claims.next();
        const GroupTile next = index < tiles.count() ? tiles[index] : GroupTile{};
        ring.await_empty();
        tile_at(lds, ring) = next;
      }
      await_named<128>(1);
      const GroupTile tile = uniform(tile_at(lds, ring));
      const u32 steps = tile.rows ? product.k_steps(tile.group, kDepth) : 0;
      if (steps == 0) {
        // An empty stage carries the news.
        if (thread_index() == 127) ring.full().arrive_expecting(0);
        arrive_after_copies(ring.full());
        if (tile.rows == 0) break;
        ring.advance();
        continue;
      }
      load(product, weights, tile, steps, lds, ring);
    }
    commit_async_copies();
    await_async_copies<0>();
  }

  // Each of the four warps loads one part of the weights. A part past the last column stays as it
  // is, and its results are never stored.
  static TW_DEVICE void load(const Product<T>& product, const Weights& weights,
                             const GroupTile& tile, u32 steps, Lds& lds, Ring& ring) {
    constexpr u32 kBytes = sizeof(typename Weights::Tile);
    const u32 warp = wave_index(), stages = uniform(lds_address(lds.stages));
    const Columns own = columns_of(product, tile, warp / kParts, warp % kParts);
    const bool loads = lane_index() == 0 && warp < kConsumers * kParts && own.first < own.end;
    u32 bytes = 0;
    for_each<kConsumers * kParts>([&](int i) {
      const Columns each = columns_of(product, tile, i / kParts, i % kParts);
      bytes += each.first < each.end ? kBytes : 0;
    });
    const GatheredRows<XTile, 128> x(product, tile);
    TW_NO_UNROLL
    for (u32 step = 0; step < steps; ++step, ring.advance()) {
      const u32 stage = stages + ring.stage() * sizeof(Stage);
      ring.await_empty();
      if (loads) weights.load(stage + sizeof(XTile) + warp * kBytes, ring.full(), own, step);
      x.for_each_vector(step * kDepth,
                        [&](int, const T* from, bool has_line, bool has_column, u32 offset) {
                          copy_async_if(has_line, stage + offset, from, has_column ? 16 : 0);
                        });
      arrive_after_copies(ring.full());
      if (thread_index() == 127) ring.full().arrive_expecting(bytes);
    }
  }

  static TW_DEVICE void consume(const Product<T>& product, const Weights& weights, u32 consumer,
                                Lds& lds, Ring ring) {
    TW_NO_UNROLL
    for (u32 patch = 0;;) {
      ring.await_full();
      const GroupTile tile = uniform(tile_at(lds, ring));
      if (tile.rows == 0) return;
      const u32 steps = product.k_steps(tile.group, kDepth);
      Sums sums[kParts]{};
      if (steps == 0) {
        wave_barrier();
        Ring::release(ring.empty());
        ring.advance();
      } else {
        at_width<kRowGrain>(sums, tile.rows, [&](auto& narrow) {
          if constexpr (Weights::kIsWidened) {
            widen_and_multiply(narrow, product, weights, tile, consumer, steps, ring);
          } else {
            multiply(narrow, consumer, steps, ring);
          }
        });
      }
      write(product, tile, consumer, sums, lds.patches[consumer], patch);
    }
  }

  // Has multiply fill the narrowest sums that cover the rows. Code that widens is long, so there
  // the widths double.
  template <int Width, class Multiply>
  static TW_DEVICE void at_width(Sums (&sums)[kParts], u32 rows, Multiply multiply) {
    if constexpr (kWgmmaWidth<T, Width>) {
      if (Width == kTileM || rows <= Width) {
        RegisterTile<WarpgroupAtom<T>, 16, Width> narrow[kParts];
        multiply(narrow);
        for_each<kParts>([&](int part) {
          for_each<Width / 16>([&](int j) { sums[part].atoms[0][j] = narrow[part].atoms[0][j]; });
        });
        return;
      }
    }
    if constexpr (Width < kTileM) {
      at_width<smaller<int>(Width + (Weights::kIsWidened ? Width : kRowGrain), kTileM)>(sums, rows,
                                                                                        multiply);
    }
  }

  // One K step is always queued behind the one that runs.
  template <class Narrow>
  static TW_DEVICE void multiply(Narrow (&narrow)[kParts], u32 consumer, u32 steps, Ring& ring) {
    PhaseBarrier previous{};
    TW_NO_UNROLL
    for (u32 step = 0; step < steps; ++step, ring.advance()) {
      ring.await_full();
      publish_lds_writes();  // those of cp.async
      wgmma_begin();
      for_each<kDepth / 16>([&](int deep) {
        for_each<kParts>([&](int part) {
          wgmma_issue(narrow[part], ring->weights[consumer][part], ring->x, deep,
                      step > 0 || deep > 0);
        });
      });
      wgmma_commit();
      mma_wait<1>();
      if (step > 0) Ring::release(previous);
      previous = ring.empty();
    }
    mma_wait<0>();
    for_each<kParts>([&](int part) { pin(narrow[part]); });
    Ring::release(previous);
  }

  // While one consumer widens, the other has the matrix units.
  template <class Narrow>
  static TW_DEVICE void widen_and_multiply(Narrow (&narrow)[kParts], const Product<T>& product,
                                           const Weights& weights, const GroupTile& tile,
                                           u32 consumer, u32 steps, Ring& ring) {
    for_each<kParts>([&](int part) { narrow[part] = {}; });
    TW_NO_UNROLL
    for (u32 step = 0; step < steps; ++step, ring.advance()) {
      ring.await_full();
      publish_lds_writes();
      for_each<kParts>([&](int part) {
        weights.add(narrow[part], ring->x, ring->weights[consumer][part],
                    thread_index() / 32 % 4 * 16, columns_of(product, tile, consumer, part), step);
      });
      Ring::release(ring.empty());
    }
  }

  // The sums lie transposed, so they pass through LDS. TMA cannot store them, since it would not
  // stop at the group's end.
  static TW_DEVICE void write(const Product<T>& product, const GroupTile& tile, u32 consumer,
                              const Sums (&sums)[kParts], Patch (&patches)[2][kParts], u32& patch) {
    const u32 thread = thread_index() % 128, lane = lane_index();
    const u32 row = thread / 8,
              column = columns_of(product, tile, consumer, 0).first + thread % 8 * 8;
    T* to = product.y.data + (tile.row + row) * product.y.row_stride + column;
    for_each<kTileM / 16>([&](int j) {
      if (16 * j >= tile.rows) return;
      const auto put = [&](int part, const Array<f32, 8>& values) {
        Array<u32, 4> words;
        for_each<4>([&](int i) { words[i] = round_pair<T>(values[2 * i], values[2 * i + 1]); });
        const char* line =
            patches[patch][part].at(lane / 16 * 8 + lane % 8, thread / 32 * 2 + lane / 8 % 2);
        store_transposed_squares(lds_address(line), words);
      };
      if (product.is_gated) {
        Array<f32, 8> gated;
        for_each<8>([&](int i) {
          gated[i] = silu(sums[0].atoms[0][j][i]) * sums[kParts - 1].atoms[0][j][i];
        });
        put(0, gated);
      } else {
        for_each<kParts>([&](int part) { put(part, sums[part].atoms[0][j]); });
      }
      await_named<128>(2 + consumer);
      for_each<kParts>([&](int part) {
        if (part > 0 && product.is_gated) return;
        const auto vector = load_aligned<Bits<16>>(patches[patch][part].at(row, thread % 8));
        store_if((16 * j + row < tile.rows) & (column + 64 * part < product.n), to + 64 * part,
                 vector);
      });
      to += 16 * product.y.row_stride;
      patch ^= 1;
    });
  }
};

}  // namespace tw::grouped

#endif
#endif

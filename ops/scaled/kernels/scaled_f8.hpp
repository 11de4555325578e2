// The f8 formats on sm_90a, for many rows of x, after DeepGEMM. wgmma keeps about 14 bits of a sum,
// so each K step's is scaled and added up in f32 while the other consumer multiplies. x is A here,
// so that a lane meets only two of its scales.
#ifndef TILEWRIGHT_SCALED_F8_HPP
#define TILEWRIGHT_SCALED_F8_HPP

#include "scaled/kernels/hopper_ring.hpp"

#if defined(TW_NVIDIA)

namespace tw::scaled {

template <class Config, class Args>
class Float8Gemm {
  static constexpr Format F = Config::kFormat;
  using Out = typename Config::Out;
  using Feed = HopperRing<Config, Args>;
  using Ring = typename Feed::Ring;
  static constexpr int kWidth = Config::kTileN == 256 ? 128 : Config::kTileN;  // of one wgmma
  static constexpr int kParts = Config::kTileN / kWidth, kPanels = kWidth / kPanelRows;
  static constexpr int kPanelColumns = kPanelRows / 4;  // of a lane
  static constexpr int kBoxBytes = 16 * 128, kBoxes = Config::kPatchBytes / kBoxBytes;
  using Tile = RegisterTile<typename Feed::Atom, 16, kWidth>;
  using Work = typename Feed::Work;

  // Two panels from an even one share their scale of f8_block128.
  static constexpr bool kBlockScales = F == Format::f8_block128;
  static constexpr int kBlockPanels = kPanels == 2 ? 2 : 1,
                       kBlocks = kParts * kPanels / kBlockPanels;
  struct Scales {
    f32 rows[2], blocks[kBlocks];
  };
  using Factors = Array<f32, 2 * kBlocks>;  // for each block, those of the lane's two rows

 public:
  static TW_DEVICE void run(const Args& args) {
    const Feed feed(args);
    feed.run([&](Ring ring, u32 wave) {
      char* patches = Feed::patches() + wave * Config::kPatchBytes;
      u32 boxes_sent = 0;
      Scales scales{};
      bool is_first = true;
      feed.for_each_tile(0, [&](const Work& work, auto next) {
        Tile acc[kParts]{};
        const auto scales_from = [&](const Work& of, u32 step) {
          return load_scales(args, feed, of, 16 * wave, step);
        };
        if (kBlockScales && is_first) scales = scales_from(work, work.first_step);
        is_first = false;
        multiply(acc, ring, 16 * wave, work, scales, scales_from);
        if constexpr (kBlockScales) {
          const Work coming = next();
          scales = scales_from(coming, coming.first_step);
        }
        TilePlace place = work.place;
        place.row += 16 * wave;
        if (args.by_boxes) {
          if (place.row < args.m) write_boxes(args, acc, place, patches, boxes_sent);
        } else {
          Output<F, Out, Args>(args).template write<false, 1>(
              acc, place, 0, reinterpret_cast<Patch*>(patches), 0, [] { wave_barrier(); });
        }
      });
      if (lane_index() == 0) await_box_stores<0>();  // LDS must outlive the stores that read it
    });
  }

 private:
  // A lane that is the i-th of its four loads those of step + i.
  static TW_DEVICE Scales load_scales(const Args& args, const Feed& feed, const Work& work, u32 row,
                                      u32 step) {
    step = smaller(step + lane_index() % 4, work.end_step - 1);
    Scales scales;
    for_each<2>([&](int r) {
      const u32 line = smaller<u32>(u32(work.place.row) + row + Tile::row(r), args.m - 1);
      scales.rows[r] =
          args.x_scales[line * args.x_scales_strides[0] + step * args.x_scales_strides[1]];
    });
    for_each<kBlocks>(
        [&](int b) { scales.blocks[b] = *feed.block_scale(work, b * kBlockPanels, step); });
    return scales;
  }

  // `coming` holds the first four steps' scales. Through LDS they would take its time from wgmma.
  template <class Load>
  static TW_DEVICE void multiply(Tile (&acc)[kParts], Ring& ring, u32 row, const Work& work,
                                 Scales coming, Load scales_from) {
    Factors products{};
    const auto factors_of = [&](u32 step) {
      Factors factors{};
      if constexpr (kBlockScales) {
        const u32 turn = (step - work.first_step) % 4;
        if (turn == 0) {
          for_each<2 * kBlocks>(
              [&](int n) { products[n] = coming.rows[n % 2] * coming.blocks[n / 2]; });
          if (step + 4 < work.end_step) coming = scales_from(work, step + 4);
        }
        factors = shuffle_xor(products, lane_index() % 4 ^ turn);
      }
      return factors;
    };
    const auto start = [&](Tile& part, int i) {
      mma_async(part, ring->x.from(row), ring->weights.from(i * kWidth), false);
    };
    const auto add = [&](const Tile& part, int i, const Factors& factors) {
      acc[i] = Tile::from_lane_grid([&](int r, int c) {
        const int block = (i * kPanels + c / kPanelColumns) / kBlockPanels;
        return acc[i].get(r, c) + part.get(r, c) * (kBlockScales ? factors[2 * block + r] : 1);
      });
    };

    u32 step = work.first_step;
    if constexpr (Config::kTileN <= 128) {
      // A narrow tile leaves registers for two steps' sums, so one is added while the other runs.
      Tile first, second;
      TW_NO_UNROLL
      for (; step + 1 < work.end_step; step += 2, ring.advance()) {
        const Factors of_first = factors_of(step), of_second = factors_of(step + 1);
        ring.await_full();
        start(first, 0);
        const PhaseBarrier empty = ring.empty();
        ring.advance();
        ring.await_full();
        start(second, 0);
        mma_wait<1>(first);
        Ring::release(empty);
        add(first, 0, of_first);
        pin(acc[0]);
        mma_wait<0>(second);
        Ring::release(ring.empty());
        add(second, 0, of_second);
      }
    }
    Tile part;
    TW_NO_UNROLL
    for (; step < work.end_step; ++step, ring.advance()) {
      const Factors factors = factors_of(step);
      ring.await_full();
      for_each<kParts>([&](int i) {
        start(part, i);
        mma_wait<0>(part);
        if (i == kParts - 1) Ring::release(ring.empty());
        add(part, i, factors);
      });
    }
  }

  // Whole sums without an activation leave by TMA, 64 columns at a time, behind the next tile.
  static TW_DEVICE void write_boxes(const Args& args, Tile (&acc)[kParts], const TilePlace& place,
                                    char* buffers, u32& sent) {
    const u32 lane = lane_index(), first = place.column, n = args.n;
    const auto for_each_pair = [&](auto change) {
      for_each<kParts * Tile::kLaneColumns / 2>([&](int pair) {
        const int i = 2 * pair / Tile::kLaneColumns, c = 2 * pair % Tile::kLaneColumns;
        const auto changed = change(smaller<u32>(first + i * kWidth + Tile::column(c), n - 2));
        for_each<4>([&](int v) {
          acc[i].set(v / 2, c + v % 2, changed(acc[i].get(v / 2, c + v % 2), v / 2, v % 2));
        });
      });
    };
    if constexpr (F == Format::f8_rowwise) {
      const f32* column_scales = PackedWeight<F>(args.weight, args.n, args.k).tail();
      Array<f32, 2> of_rows;
      for_each<2>([&](int r) {
        of_rows[r] =
            args.x_scales[smaller(place.row + Tile::row(r), args.m - 1) * args.x_scales_strides[0]];
      });
      for_each_pair([&](u32 column) {
        const auto scales = load_aligned<Array<f32, 2>>(column_scales + column);
        return [=](f32 sum, int r, int c) { return sum * of_rows[r] * scales[c]; };
      });
    }
    if (args.bias) {
      for_each_pair([&](u32 column) {
        const auto bias = load_aligned<Array<Out, 2>>(args.bias + column);
        return [=](f32 value, int, int c) { return value + widen(bias[c]); };
      });
    }

    for_each<kParts * kPanels>([&](int box) {
      if (first + box * kPanelRows >= n) return;
      const u32 buffer = lds_address(buffers) + sent++ % kBoxes * kBoxBytes;
      if (lane == 0) await_box_stores<kBoxes - 1>();
      wave_barrier();
      for_each<4>([&](int j) {
        const auto& sums = acc[box / kPanels].atoms[0][box % kPanels * 4 + j];
        const auto pair = [&](int i) { return round_pair<Out>(sums[2 * i], sums[2 * i + 1]); };
        const u32 offset =
            WarpgroupLayout<2, 16, 64>::offset(lane % 16, 0, 32 * j + lane / 16 * 16);
        store_squares(buffer + offset, pair(0), pair(1), pair(2), pair(3));
      });
      publish_lds_writes();
      wave_barrier();
      if (lane == 0) store_matrix_box(buffer, args.y_map, first + box * kPanelRows, place.row);
    });
  }
};

}  // namespace tw::scaled

#endif
#endif

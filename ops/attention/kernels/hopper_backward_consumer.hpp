// A consumer warpgroup of the Hopper backward kernel, which takes 64 rows of each tile.
// mma_backward.hpp has the formulas.
#ifndef TILEWRIGHT_ATTENTION_HOPPER_BACKWARD_CONSUMER_HPP
#define TILEWRIGHT_ATTENTION_HOPPER_BACKWARD_CONSUMER_HPP

#include "attention/kernels/hopper_backward_shared.hpp"
#include "attention/kernels/scores.hpp"
#include "attention/kernels/wide_store.hpp"
#include "tilewright/device/write.hpp"

#if defined(TW_NVIDIA)

namespace tw::attention {

// Plain leaves out the code for a soft cap and for a negative scale.
template <class Config, class Args, bool Plain>
class HopperBackwardConsumer {
  using Shared = HopperBackwardShared<Config>;
  using T = typename Config::Element;
  using Atom = typename Shared::Atom;
  using Workspace = BackwardWorkspace<Atom, Args>;
  using Walk = typename Shared::Walk;
  static constexpr int kTile = Shared::kTile, kStep = Config::kStep;
  static constexpr int kDimQk = Config::kDimQk, kDimV = Config::kDimV;
  static constexpr int kThreads = Shared::kConsumerWaves * kWaveSize, kBarrier = 1;
  static constexpr bool kAtomic = Config::kAtomic;

  using Scores = RegisterTile<Atom, 16, kStep>;
  using PerRow = RegisterTile<Atom, 16, 1>;
  using Share = RegisterTile<Atom, 16, 64>;  // of a step's dq

 public:
  TW_DEVICE HopperBackwardConsumer(const Args& args, Shared& shared, u32 wave)
      : args_(args),
        shared_(shared),
        wave_(wave),
        works_(shared.work_ring()),
        rows_(shared.row_ring()),
        columns_(shared.column_ring()),
        scale_(args.scale, args.softcap, args.dim_qk) {}

  TW_DEVICE void run() {
    await_previous_kernel();
    TW_NO_UNROLL
    for (;; wave_barrier(), release(works_)) {
      works_.await_full();
      const Pass pass = uniform(works_->pass);
      if (pass == Pass::none) break;
      if constexpr (kAtomic) {
        sum_for_keys<true, true>();
      } else if (pass == Pass::dq) {
        sum_for_queries();
      } else if constexpr (Config::kTogether) {
        sum_for_keys<true, true>();
      } else {
        pass == Pass::dk ? sum_for_keys<true, false>() : sum_for_keys<false, true>();
      }
    }
  }

 private:
  // Values that the compiler knows to be uniform stay out of the lanes' registers.
  template <class Value>
  static TW_DEVICE Value uniform(const Value& value) {
    return map_words(value, [](u32 word) { return static_cast<u32>(read_lane(word, 0)); });
  }

  TW_DEVICE bool is_capped() const { return !Plain && scale_.softcap > 0; }

  template <class Ring>
  static TW_DEVICE void release(Ring& ring) {
    Ring::release(ring.empty());
    ring.advance();
  }

  // wgmma reads the same bytes either way.
  template <int Lines, int Width>
  static TW_DEVICE auto transposed(const LdsTile<Atom, Lines, Width>& tile) {
    return LdsCorner<LdsTile<Atom, Width, Lines, Major::mn>>{tile.bytes, 0, 0};
  }

  // TMA gives zeros past the tensor's end, but not past a sequence's, and a factor of zero would
  // not stop a NaN there.
  template <class Pair>
  TW_DEVICE void clear_from(Pair& pair, int line) const {
    constexpr int kLines = decltype(pair.qk)::kLines;
    if (!args_.has_starts_q || line >= kLines) return;
    TW_NO_UNROLL
    for (u32 byte = 16 * opaque(thread_index()); byte < sizeof(Pair); byte += 16 * kThreads) {
      if (byte / 128 % kLines >= line) store_aligned(pair.qk.bytes + byte, Bits<16>{});
    }
    publish_lds_writes();
    await_named<kThreads>(kBarrier);
  }

  static TW_DEVICE auto per_column(const f32* values) {
    using PerColumn = RegisterTile<Atom, 1, kStep>;
    PerColumn vector;
    for_each<PerColumn::kLaneColumns / 2>([&](int i) {
      const auto pair = load_aligned<Array<f32, 2>>(values + PerColumn::column(2 * i));
      vector.set(0, 2 * i, pair[0]), vector.set(0, 2 * i + 1, pair[1]);
    });
    return vector;
  }

  // Turns products into weights, while dp is multiplied. The cap's slope needs the scores, so with
  // one they stay. The mask comes last, since its branch keeps the wait for dp from moving up.
  template <class Weigh>
  TW_DEVICE void weigh_early(Scores& scores, Weigh weigh) const {
    if constexpr (!Plain) scale_.apply(scores);
    if (!is_capped()) weigh(scores);
    pin(scores);
  }

  // Leaves the weights in `scores`, and ds in `dp`.
  template <class Weigh, class Delta>
  TW_DEVICE void weigh_late(Scores& scores, Scores& dp, Weigh weigh, const Delta& delta) const {
    dp = dp - delta;
    if (is_capped()) {
      dp = dp * (1 - scores * scores);
      weigh(scores);
    }
    dp = dp * scores;
  }

  template <class Vector>
  TW_DEVICE Scores weights(const Scores& scores, const Vector& lse) const {
    const float factor = scale_.unit() * kLog2OfE;
    return map([=](float x, float total) { return exp2_fast(x * factor - total); }, scores, lse);
  }

  TW_DEVICE void sum_for_queries() {
    const BackwardTile& tile = works_->tile;
    const i64 first =
        Workspace{args_}.query_index(tile.batch, tile.head, tile.row_start + tile.first);
    PerRow lse, delta;
    load(lse, GlobalMatrix(args_.lse + first, tile.rows, 1).from(16 * wave_));
    load(delta, GlobalMatrix(Workspace{args_}.deltas() + first, tile.rows, 1).from(16 * wave_));
    const Mask mask = uniform(tile.mask);
    const int row = uniform(tile.first) + 16 * wave_;
    Walk walk = uniform(works_->walk);

    rows_.await_full();
    lse = lse * kLog2OfE;
    const auto weigh = [&](Scores& scores) {
      scores = weights(scores, lse);
      hide(scores, mask, row, 16, walk.column, 0);
    };
    RegisterTile<Atom, 16, kDimQk> dq{};
    TW_NO_UNROLL
    for (; walk.steps > 0; --walk.steps, walk.column += kStep) {
      columns_.await_full();
      clear_from(*columns_, mask.keys - walk.column);
      Scores scores, dp;
      mma_async<kDimQk>(scores, rows_->qk.from(16 * wave_), columns_->qk, false);
      mma_async<kDimV>(dp, rows_->values.from(16 * wave_), columns_->values, false);
      mma_wait<1>(scores);
      weigh_early(scores, weigh);
      mma_wait<0>(dp);
      weigh_late(scores, dp, weigh, delta);
      mma(dq, to_operand(dp), transposed(columns_->qk));
      release(columns_);
    }
    release(rows_);
    store_wide(output(args_.dq, args_.dq_strides, args_.dim_qk), dq * scale_.scale);
  }

  template <bool ForDk, bool ForDv>
  TW_DEVICE void sum_for_keys() {
    const BackwardTile& tile = works_->tile;
    const Mask mask = uniform(tile.mask);
    const int row = uniform(tile.first) + 16 * wave_, rows = uniform(tile.rows) - 16 * wave_;
    Walk walk = uniform(works_->walk);
    const auto weigh = [&](Scores& scores) {
      scores = weights(scores, per_column(shared_.statistics_of(columns_).lse));
      hide(scores, mask, row, kAtomic ? rows : 16, walk.column, 0);
    };

    rows_.await_full();
    if constexpr (kAtomic) clear_from(*rows_, uniform(tile.rows));
    RegisterTile<Atom, 16, kDimQk> dk{};
    RegisterTile<Atom, 16, kDimV> dv{};
    TW_NO_UNROLL
    for (; walk.steps > 0; walk.advance()) {
      columns_.await_full();
      clear_from(*columns_, mask.keys - walk.column);
      Scores scores, dp;
      mma_async<kDimQk>(scores, rows_->qk.from(16 * wave_), columns_->qk, false);
      if constexpr (ForDk) {
        mma_async<kDimV>(dp, rows_->values.from(16 * wave_), columns_->values, false);
      }
      mma_wait<ForDk>(scores);
      weigh_early(scores, weigh);
      if constexpr (ForDk) {
        mma_wait<0>(dp);
        weigh_late(scores, dp, weigh, per_column(shared_.statistics_of(columns_).delta));
        const auto ds = pinned(to_operand(dp));
        if constexpr (ForDv) mma_async(dv, to_operand(scores), transposed(columns_->values));
        Share share;
        if constexpr (kAtomic) start_share(share, ds);
        mma_async(dk, ds, transposed(columns_->qk));
        if constexpr (kAtomic) {
          mma_wait<1>(share);
          add_share(share, walk, mask.keys);
        }
        mma_wait<0>(dk);
        if constexpr (ForDv) pin(dv);
      } else {
        if (is_capped()) weigh(scores);
        mma(dv, to_operand(scores), transposed(columns_->values));
      }
      release(columns_);
    }
    release(rows_);

    dk = dk * scale_.scale;
    if (args_.splits > 1) {
      const Workspace workspace{args_};
      if constexpr (ForDk) store_part(workspace.partial_dk(works_->split, tile), dk);
      if constexpr (ForDv) store_part(workspace.partial_dv(works_->split, tile), dv);
    } else {
      if constexpr (ForDk) store_wide(output(args_.dk, args_.dk_strides, args_.dim_qk), dk);
      if constexpr (ForDv) store_wide(output(args_.dv, args_.dv_strides, args_.dim_v), dv);
    }
  }

  template <class Tile>
  TW_DEVICE void store_part(const GlobalMatrix<f32>& matrix, const Tile& sums) const {
    const Covered<f32, 16, Tile::kColumns> part(matrix.from(16 * wave_));
    for_each<Tile::kLaneRows>([&](int r) {
      f32* const first = part.at(Tile::row(r), Tile::column(0));
      const int columns = Tile::row(r) < part.rows ? part.columns : 0;
      for_each<Tile::kColumns / 8>([&](int i) {
        const Array<f32, 2> pair{sums.get(r, 2 * i), sums.get(r, 2 * i + 1)};
        if (8 * i < columns) *reinterpret_cast<Bits<8>*>(first + 8 * i) = bit_cast<Bits<8>>(pair);
      });
    });
  }

  TW_DEVICE GlobalMatrix<T> output(T* tensor, const i64 (&strides)[4], i64 width) const {
    const BackwardTile& tile = works_->tile;
    return rows_of(tensor, strides, tile.batch, tile.head, tile.row_start + tile.first, tile.rows,
                   width)
        .from(16 * wave_);
  }

  // A step's dq is two squares of 64, one for each warpgroup.
  TW_DEVICE int share_row() const { return 16 * (kStep == 128 ? wave_ : wave_ % 4); }
  TW_DEVICE int share_column() const { return kStep == 128 ? 0 : wave_ / 4 * 64; }

  // ds has keys for rows, so it passes through LDS to be transposed.
  TW_DEVICE void start_share(Share& share, const OperandA<Atom, 16, kStep>& ds) {
    auto& lds = shared_.ds[ds_buffer_ ^= 1];
    const u32 lane = opaque(thread_index()) % kWaveSize;
    for_each<kStep / 16>([&](int i) {
      const auto& squares = ds.fragments[i][0];
      store_squares(lds_address(lds.address(16 * wave_ + lane % 16, 16 * i + lane / 16 * 8)),
                    squares[0], squares[1], squares[2], squares[3]);
    });
    publish_lds_writes();
    await_named<kThreads>(kBarrier);
    mma_async(share, lds.from(share_row()), transposed(rows_->qk).from(share_column()), false);
  }

  TW_DEVICE void add_share(const Share& share, const Walk& walk, int queries) const {
    const BackwardTile& tile = works_->tile;
    const int row = walk.column + share_row();
    if (row >= queries || share_column() >= args_.dim_qk) return;
    f32* const sums =
        Workspace{args_}.strip(tile.batch, walk.head, tile.segment, tile.column_start, row);
    for_each_sum<Share>([&](u32 offset, int j, int i) {
      atomic_add(sums + share_column() * 16 + offset, sum_vector(share.atoms[0][j], i));
    });
  }

  const Args& args_;
  Shared& shared_;
  const int wave_;
  typename Shared::WorkRing works_;
  typename Shared::RowRing rows_;
  typename Shared::ColumnRing columns_;
  const ScoreScale scale_;
  u32 ds_buffer_ = 0;
};

}  // namespace tw::attention

#endif
#endif

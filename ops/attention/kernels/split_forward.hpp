// Attention for few queries on a long cache. A block takes one tile of grouped rows through its
// share of the keys. Its waves divide up the rows, the values' columns and each step's keys.
#ifndef TILEWRIGHT_ATTENTION_SPLIT_FORWARD_HPP
#define TILEWRIGHT_ATTENTION_SPLIT_FORWARD_HPP

#include "attention/kernels/caches.hpp"
#include "attention/kernels/merged_columns.hpp"
#include "attention/kernels/scores.hpp"
#include "attention/kernels/shares.hpp"
#include "attention/kernels/softmax.hpp"
#include "tilewright/device/tiles.hpp"

namespace tw::attention {

template <class Config, class Cache, class Args>
class SplitForward {
  using Atom = typename Config::Atom;
  using T = typename Atom::Element;
  static constexpr int kKeys = Config::kKeys, kStages = Config::kStages;
  static constexpr int kWavesAlong = Config::kWavesAlong, kOwnKeys = kKeys / kWavesAlong;
  static constexpr int kWavesAbreast = Config::kWavesDown * Config::kWavesAcross;
  static constexpr int kThreads = kWavesAbreast * kWavesAlong * kWaveSize;
  static constexpr int kRows = Config::kRows / Config::kWavesDown;
  static constexpr int kColumns = Config::kDimV / Config::kWavesAcross;

  using Scores = RegisterTile<Atom, kRows, kOwnKeys>;
  using Output = RegisterTile<Atom, kRows, kColumns>;
  using Softmax = OnlineSoftmax<Atom, kRows>;
  using PerRow = typename Softmax::PerRow;
  using QueryLds = LdsTile<Atom, Config::kRows, Config::kLdsDimQk>;
  using KeyLds = LdsTile<Atom, kKeys, Config::kLdsDimQk>;
  using ValueLds = LdsTile<Atom, Config::kDimV, kKeys, Major::mn>;

  // Tiles of keys and of values take turns in the stages.
  union Stage {
    KeyLds k;
    ValueLds v;
  };
  // What the waves that took different keys have found for one row.
  struct alignas(16) RowResult {
    float o[Config::kDimV], lse, padding[7];
  };
  struct Lds {
    QueryLds q;
    union {
      Stage stages[kStages];
      RowResult results[kWavesAlong][kWavesAlong > 1 ? Config::kRows : 1];
    };
  };

  struct QueryLines {
    using Element = T;
    using Place = int;
    const GroupedRows<Args>& rows;
    Context context;
    u32 length = rows.args.dim_qk;

    TW_DEVICE Place find(int row) const { return row; }
    TW_DEVICE const T* at(Place row) const {
      return row < rows.count ? rows.of(rows.args.q, rows.args.q_strides, context, row) : nullptr;
    }
  };

 public:
  static TW_DEVICE void run(const Args& args) {
    release_next_kernel();
    const GroupedRows<Args> rows(args, block_index());
    const u32 index = opaque(block_index() / rows.tiles);
    if (Cache::kReadsLengths) await_previous_kernel();
    TW_NO_UNROLL
    for (Share<kKeys, Cache, Args> share(rows, index); share.has_more();) {
      const GroupedRows<Args> early = rows.anew();
      SplitForward forward(early, share.piece(early));
      if (!Cache::kReadsLengths) await_previous_kernel();
      forward.attend();
      const GroupedRows<Args> late = rows.anew();
      forward.store_result(late, index);
      share.pass(late, forward.piece_);
    }
  }

 private:
  TW_DEVICE SplitForward(const GroupedRows<Args>& rows, const Piece& piece)
      : args_(rows.args), rows_(rows), piece_(piece.held()), mask_(rows.mask(piece.length)) {}

  TW_DEVICE ScoreScale score_scale() const {
    ScoreScale scale(args_.scale, args_.softcap, args_.dim_qk);
    scale.scale *= Cache{args_}.key_scale();
    if (absolute(scale.scale) < 0x1p-126f) scale.scale = 0x1p-126f;  // 0 would spoil hidden scores
    return scale;
  }

  TW_DEVICE void attend() {
    const Range keys = piece_.keys;
    const Cache cache{args_};
    using Lines = decltype(cache.lines(cache.keys(), {}, 0));
    const bool by_vectors =
        kStages > 1 || (cache.keys().unaligned() | cache.values().unaligned() |
                        CacheTensor(args_.q, args_.q_strides, 0).unaligned()) == 0;
    // Keys that the whole tile does not see are never read.
    Gather<KeyLds, kThreads, Lines> k(cache.lines(cache.keys(), piece_.context, keys.end),
                                      keys.begin, by_vectors);
    Gather<ValueLds, kThreads, Lines> v(cache.lines(cache.values(), piece_.context, keys.end),
                                        keys.begin, by_vectors);
    Gather<QueryLds, kThreads, QueryLines> q({rows_, piece_.context}, 0, by_vectors);
    if constexpr (kStages == 1) {
      through_registers<2 / sizeof(typename Lines::Element)>(q, k, v);
    } else {
      // wgmma's tiles lie alike whichever way they are read, so latent keys are their own values.
      through_ring(q, k, v,
                   Config::kLatent && Atom::kWarpgroup && cache.values().is_start_of(cache.keys()));
    }
  }

  // The next tile waits in registers while this one is multiplied, or with f8 the next two.
  template <int Ahead, class Queries, class Keys, class Values>
  TW_DEVICE void through_registers(Queries& q, Keys& k, Values& v) {
    Stage& stage = lds_.stages[0];
    q.fetch();
    k.fetch();
    if (Ahead == 2) v.fetch();
    q.deposit(lds_.q);
    TW_NO_UNROLL
    for (int key = piece_.keys.begin; key < piece_.keys.end; key += kKeys) {
      k.deposit(stage.k);
      Ahead == 2 ? k.fetch() : v.fetch();
      lds_barrier();  // the keys are whole
      schedule_barrier();
      const auto weights = weigh(stage.k, key);
      lds_barrier();  // they have been read

      v.deposit(stage.v);
      Ahead == 2 ? v.fetch() : k.fetch();
      lds_barrier();  // the values are whole
      schedule_barrier();
      mma(o_, weights, stage.v.from(column_, key_));
      lds_barrier();  // they have been read
    }
  }

  template <class Queries, class Keys, class Values>
  TW_DEVICE void through_ring(Queries& q, Keys& k, Values& v, bool keys_are_values) {
    const u32 apart = keys_are_values ? 0 : 1;
    OperandA<Atom, kRows, kOwnKeys> weights{};
    if (piece_.keys.length() == 0) return;
    q.copy_async(lds_.q);
    pipelined(
        lds_.stages, ceil_div(piece_.keys.length(), kKeys) << apart,
        [&](Stage& stage, u32 turn) {
          if (!(turn & apart)) return k.copy_async(stage.k);
          v.copy_async(stage.v);
          return typename Keys::Pending{};
        },
        [&](const Stage& stage, u32 turn) {
          if (!(turn & apart))
            weights = weigh(stage.k, piece_.keys.begin + (turn >> apart) * kKeys);
          if ((turn & apart) == apart) mma(o_, weights, stage.v.from(column_, key_));
        });
  }

  TW_DEVICE auto weigh(const KeyLds& k, int key) {
    Scores scores{};
    mma<Config::kDimQk>(scores, lds_.q.from(row_), k.from(key_));
    scale_.apply(scores);
    key += key_;
    if (key < seen_by_all_.begin || key + kOwnKeys > seen_by_all_.end) hide(scores, key);
    Softmax::rescale(o_, softmax_.weigh(scores));
    return Softmax::rounded(scores);
  }

  TW_DEVICE void hide(Scores& scores, int key) const {
    const u32 lane = opaque(thread_index());
    key += Scores::Across::at(lane, 0);
    for_each<Scores::kLaneRows>([&](int r) {
      const Range seen = mask_.keys_seen(rows_.query(row_ + Scores::Down::at(lane, r)), 1);
      for_each<Scores::kLaneColumns>([&](int c) {
        const u32 place = key - seen.begin + Scores::Across::at(0, c);
        if (place >= static_cast<u32>(seen.length())) scores.set(r, c, -infinity());
      });
    });
  }

  TW_DEVICE void store_result(const GroupedRows<Args>& rows, u32 share) const {
    const Args& args = rows.args;
    const Context context = piece_.context;
    const auto result = softmax_.finish(PerRow::from_lane_grid([&](int r, int) {
      if (!args.has_sinks || !piece_.begins || key_ != 0) return -infinity();
      return *in_global<4>(args.sinks + rows.head(context, row_ + PerRow::row(r)));
    }));
    const Output o = o_ * (result.normalizer * Cache{args}.value_scale());
    if constexpr (kWavesAlong > 1) {
      merge_waves(rows, share, o, result.lse);
    } else if (piece_.begins && piece_.ends) {
      for_each_run<T, kStoreVector<T, Output>>(o, [&](int row, int column, const auto& values) {
        rows.put_output(context, row_ + row, column_ + column, values);
      });
      if (column_ != 0) return;
      for_each_run<float, 1>(result.lse, [&](int row, int, const auto& lse) {
        rows.put_lse(context, row_ + row, lse[0]);
      });
    } else {
      const Partials<Args> partials{rows};
      const i64 first = partials.first_row(share, piece_.begins) + row_;
      for_each_run<float, kStoreVector<float, Output>>(
          o, [&](int row, int column, const auto& values) {
            if (row_ + row >= rows.count || column_ + column >= args.dim_v) return;
            store_global(in_global<sizeof(values)>(partials.output(first + row) + column_ + column),
                         values);
          });
      if (column_ == 0) store(GlobalMatrix(partials.lse(first), rows.count - row_, 1), result.lse);
    }
  }

  TW_DEVICE void merge_waves(const GroupedRows<Args>& rows, u32 share, const Output& o,
                             const PerRow& lse) const {
    RowResult* own = lds_.results[key_ / kOwnKeys] + row_;
    for_each_run<float, kStoreVector<float, Output>>(
        o, [&](int row, int column, const auto& values) {
          store_aligned(in_lds<sizeof(values)>(own[row].o + column_ + column), values);
        });
    for_each_run<float, 1>(lse, [&](int row, int, const auto& value) {
      if (column_ == 0) own[row].lse = value[0];
    });
    lds_barrier();  // the results are whole

    constexpr int kAcross = Config::kDimV / 4;
    const Partials<Args> partials{rows};
    TW_NO_UNROLL
    for (int item = thread_index(); item < rows.count * kAcross; item += kThreads) {
      const int row = item / kAcross, column = item % kAcross * 4;
      MergedColumns merged;
      for_each<kWavesAlong>([&](int wave) {
        const RowResult& found = lds_.results[wave][row];
        merged.add({found.lse, 1, load_aligned<MergedColumns::Values>(found.o + column)});
      });
      if (piece_.begins && piece_.ends) {
        rows.put_output(piece_.context, row, column, narrow_all<T>(merged.output()));
        if (column == 0) rows.put_lse(piece_.context, row, merged.lse());
      } else if (column < rows.args.dim_v) {
        const i64 place = partials.first_row(share, piece_.begins) + row;
        store_global(in_global<16>(partials.output(place) + column), merged.output());
        if (column == 0) *in_global<4>(partials.lse(place)) = merged.lse();
      }
    }
    lds_barrier();  // they have been read
  }

  const Args& args_;
  const GroupedRows<Args>& rows_;
  const Piece piece_;
  const Mask mask_;
  const Range seen_by_all_{mask_.keys_seen(rows_.query(rows_.count), 1).begin,
                           mask_.keys_seen(rows_.query(0), 1).end};
  const int row_ = wave_index() % Config::kWavesDown * kRows;
  const int column_ = wave_index() / Config::kWavesDown % Config::kWavesAcross * kColumns;
  const int key_ = wave_index() / kWavesAbreast % kWavesAlong * kOwnKeys;
  const ScoreScale scale_ = score_scale();
  Lds& lds_ = lds_as<Lds, Config::kLdsBytes>();
  Softmax softmax_{scale_.unit()};
  Output o_{};
};

}  // namespace tw::attention

#endif

// Attention on MFMA, WMMA and mma.sync. A block takes one tile of queries, and each of its waves
// some rows of it. LDS holds one tile of keys and one of values: each is loaded while the other is
// multiplied.
#ifndef TILEWRIGHT_ATTENTION_MMA_FORWARD_HPP
#define TILEWRIGHT_ATTENTION_MMA_FORWARD_HPP

#include "attention/kernels/query_tiles.hpp"
#include "attention/kernels/scores.hpp"
#include "attention/kernels/seen_values.hpp"
#include "attention/kernels/softmax.hpp"

namespace tw::attention {

template <class Config, class Args>
class MmaForward {
  using Atom = typename Config::Atom;
  static constexpr int kQueries = Config::kQueries, kKeys = Config::kKeys;
  static constexpr int kDimQk = Config::kDimQk, kDimV = Config::kDimV;
  static constexpr int kThreads = Config::kWaves * kWaveSize, kRows = kQueries / Config::kWaves;

  using Scores = RegisterTile<Atom, kRows, kKeys>;
  using Softmax = OnlineSoftmax<Atom, kRows>;
  using QueryLds = LdsTile<Atom, kQueries, Config::kLdsDimQk>;
  using ValueLds = LdsTile<Atom, kDimV, kKeys, Major::mn>;

  struct Step {
    LdsTile<Atom, kKeys, Config::kLdsDimQk> k;
    ValueLds v;
  };
  struct Apart {
    QueryLds q;
    Step step;
  };
  union Overlaid {
    QueryLds q;
    Step step;
  };
  using Lds = Choose<Config::kQueriesInRegisters, Overlaid, Apart>;

 public:
  static TW_DEVICE void run(const Args& args) {
    release_next_kernel();
    await_previous_kernel();
    const QueryTile tile = QueryTiles<kQueries, Args>{args}[block_index()];
    if (tile.rows == 0) return;
    Lds& lds = lds_as<Lds, Config::kLdsBytes>();
    const int row = wave_index() * kRows, first_row = tile.query_start + tile.first;

    // Keys that the whole tile does not see are never read.
    const Range keys = tile.keys();
    const GlobalMatrix k(row_of(args.k, args.k_strides, tile.batch, tile.kv_head, tile.key_start),
                         keys.end, args.dim_qk, args.k_strides[2]);
    const GlobalMatrix v(row_of(args.v, args.v_strides, tile.batch, tile.kv_head, tile.key_start),
                         keys.end, args.dim_v, args.v_strides[2]);
    const auto loading_q =
        start(lds.q, GlobalMatrix(row_of(args.q, args.q_strides, tile.batch, tile.head, first_row),
                                  tile.rows, args.dim_qk, args.q_strides[2]));
    const auto q = begin(lds, loading_q, k.from(keys.begin), row);

    const ScoreScale scale(args.scale, args.softcap, args.dim_qk);
    const bool biased = Config::kGeneral && (args.has_bias || args.has_bias_f32);
    Softmax softmax(biased ? 1 : scale.unit());
    RegisterTile<Atom, kRows, kDimV> o{};
    TW_NO_UNROLL
    for (int key = keys.begin; key < keys.end; key += kKeys) {
      lds_barrier();  // the keys are whole, and the last values have been read
      const auto loading_v = start(lds.step.v, v.from(key));
      schedule_barrier();
      Scores scores{};
      mma<kDimQk>(scores, q, lds.step.k);
      finish_load(loading_v);

      lds_barrier();  // the values are whole, and the keys have been read
      const auto loading_k = start(lds.step.k, k.from(key + kKeys));
      schedule_barrier();
      scale.apply(scores);
      if (biased) add_bias(reread(args), tile, scores, scale.unit(), row, key);
      tile.mask.apply(scores, tile.first + row, key);
      const auto values = values_for(lds.step.v, scores, biased);
      Softmax::rescale(o, softmax.weigh(scores));
      mma(o, Softmax::rounded(scores), values);
      finish_load(loading_k);
    }

    const Args& late = reread(args);
    const float sink = late.has_sinks ? *in_global<4>(late.sinks + tile.head) : -infinity();
    const auto sinks = Softmax::PerRow::filled(sink);
    const GlobalMatrix out(row_of(late.o, late.o_strides, tile.batch, tile.head, first_row),
                           tile.rows, late.dim_v, late.o_strides[2]);
    write(out.from(row), o * softmax.normalizer(sinks), lds.q, row);
    if (late.return_lse) {
      float* lse = late.lse + (tile.batch * late.heads + tile.head) * late.seq_q + first_row;
      store(GlobalMatrix(lse, tile.rows, 1).from(row), softmax.lse(sinks));
    }
  }

 private:
  template <class Tile, class Matrix>
  static TW_DEVICE auto start(Tile& tile, const Matrix& matrix) {
    return start_load<kThreads, !Config::kGeneral>(tile, matrix);
  }

  // Loads the first keys, and gives the wave's queries.
  template <class Pending, class Matrix>
  static TW_DEVICE auto begin(Lds& lds, const Pending& loading_q, const Matrix& k, int row) {
    if constexpr (Config::kQueriesInRegisters) {
      OperandA<Atom, kRows, kDimQk> q;
      finish_load(loading_q);
      lds_barrier();
      load(q, lds.q.from(row));
      lds_barrier();
      finish_load(start(lds.step.k, k));
      return q;
    } else {
      finish_load(together(loading_q, start(lds.step.k, k)));
      return lds.q.from(row);
    }
  }

  // On NVIDIA a lane holds only pairs of a row. They pass through LDS, to leave in whole lines.
  template <class T, class Tile>
  static TW_DEVICE void write(const GlobalMatrix<T>& out, const Tile& o, QueryLds& lds, int row) {
#if defined(TW_NVIDIA)
    if constexpr (!Config::kGeneral) {
      lds_barrier();
      store(lds, row, 0, o);
      wave_barrier();
      const int line = lane_index() / 4, column = lane_index() % 4 * 8;
      const int rows = larger<i64>(out.rows, 0), columns = out.columns;
      for_each<kRows / 8>([&](int down) {
        T* const first = out.data + (8 * down + line) * out.row_stride + column;
        Bits<16> vectors[kDimV / 32];
        for_each<kDimV / 32>([&](int i) {
          vectors[i] = load_aligned<Bits<16>>(lds.address(row + 8 * down + line, 32 * i + column));
        });
        for_each<kDimV / 32>([&](int i) {
          const bool inside = (8 * down + line < rows) & (32 * i + column < columns);
          store_if(inside, first + 32 * i, vectors[i]);
        });
      });
    } else {
      store(out, o);
    }
#else
    store(out, o);
#endif
  }

  static TW_DEVICE void add_bias(const Args& args, const QueryTile& tile, Scores& scores,
                                 float unit, int row, int key) {
    const auto add = [&](const auto* data, const i64(&strides)[4]) {
      data = row_of(data, strides, tile.batch, tile.head, tile.query_start + tile.first);
      Bias(data + tile.key_start * strides[3], strides[2], strides[3], tile.rows, tile.mask.keys)
          .add_to(scores, unit, row, key);
    };
    args.has_bias ? add(args.bias, args.bias_strides) : add(args.bias_f32, args.bias_f32_strides);
  }

  static TW_DEVICE auto values_for(const ValueLds& v, const Scores& scores, bool biased) {
    if constexpr (Config::kGeneral) {
      return SeenValues<ValueLds>{v, biased ? seen_columns(scores) : ~u64{0}};
    } else {
      return v.from(0);
    }
  }
};

}  // namespace tw::attention

#endif

// Attention's gradients on MFMA, WMMA and mma.sync. With p = exp(scores - lse) and
// ds = p * (do @ v.T - delta), they are dv = p.T @ do, dk = ds.T @ q and dq = ds @ k.
//
// A block keeps a tile of keys and sums dk and dv, or a tile of queries and sums dq. The two differ
// only in which tensors are the rows and which the columns. With atomics there are no blocks of
// queries, and those of keys add their shares of dq to the workspace.
#ifndef TILEWRIGHT_ATTENTION_MMA_BACKWARD_HPP
#define TILEWRIGHT_ATTENTION_MMA_BACKWARD_HPP

#include "attention/kernels/backward_workspace.hpp"
#include "attention/kernels/scores.hpp"
#include "attention/kernels/seen_values.hpp"
#include "tilewright/device/write.hpp"

namespace tw::attention {

template <class Config, class Args, Side Own>
class MmaBackward {
  using Atom = typename Config::Atom;
  using T = typename Atom::Element;
  using Workspace = BackwardWorkspace<Atom, Args>;
  using Walk = ColumnWalk<Config::kStep, Atom::kRows>;
  static constexpr bool kByKeys = Own == Side::keys, kAtomic = Config::kAtomic;
  static constexpr int kTile = Config::kTile, kStep = Config::kStep, kWaves = Config::kWaves;
  static constexpr int kThreads = kWaves * kWaveSize, kRows = kTile / kWaves;
  static constexpr int kDimQk = Config::kDimQk, kDimV = Config::kDimV;
  // The whole of a wide dk and dv would not fit in registers, so blocks take slices of them.
  static constexpr int kWidth = kByKeys ? Config::kSlice : kDimQk;
  // How the waves share a step's dq.
  static constexpr int kWavesAcross = smaller(kWaves, kWidth / 32);
  static constexpr int kShareRows = kStep * kWavesAcross / kWaves;
  static constexpr int kShareColumns = kWidth / kWavesAcross;

  using Scores = RegisterTile<Atom, kRows, kStep>;
  using PerQuery = RegisterTile<Atom, kByKeys ? 1 : kRows, kByKeys ? kStep : 1>;
  using Gradient = RegisterTile<Atom, kRows, kWidth>;
  using Transposed = LdsTile<Atom, kWidth, kStep, Major::mn>;

  // Rows of q and do, or of k and v.
  template <int Rows>
  struct Pair {
    LdsTile<Atom, Rows, Config::kLdsDimQk> qk;
    LdsTile<Atom, Rows, kDimV> values;
  };
  struct Step {
    Pair<kStep> columns;
    Transposed transposed[kByKeys ? 2 : 1];
  };
  struct AtomicStep : Step {
    LdsTile<Atom, kStep, kTile, Major::mn> ds;
  };
  struct Apart {
    Pair<kTile> rows;
    Choose<kAtomic, AtomicStep, Step> step;
  };
  union Overlaid {
    union {
      LdsTile<Atom, kTile, Config::kLdsDimQk> qk;
      LdsTile<Atom, kTile, kDimV> values;
    } rows;
    Choose<kAtomic, AtomicStep, Step> step;
  };
  using Lds = Choose<Config::kRowsInRegisters, Overlaid, Apart>;

  struct Matrices {
    GlobalMatrix<const T> qk, values;
  };

 public:
  static TW_DEVICE BackwardTiles<kTile, Args> tiles(const Args& args) {
    return {args, Own, kByKeys ? static_cast<u32>(args.splits) * slices(args) : 1};
  }

  static TW_DEVICE void run(const Args& args, u32 index) {
    BackwardTile tile = tiles(args)[index];
    if (tile.rows == 0) return;
    const int row = wave_index() * kRows;
    const int slice = kByKeys ? tile.part % slices(args) * kWidth : 0;
    const Matrices own =
        matrices<kByKeys>(args, tile.batch, tile.head, tile.row_start + tile.first, tile.rows);
    const auto keys_for_dq = transposed_keys(own.qk.from(0, slice));
    Lds& lds = lds_as<Lds, Config::kLdsBytes>();
    const auto own_qk = keep<kDimQk>(lds.rows.qk, own.qk, row);
    const auto own_values = keep<kDimV>(lds.rows.values, own.values, row);

    Walk walk(args, Own, tile, tile.part / slices(args));
    // The loop needs AMD's scalar registers for other things.
    const int split = opaque(tile.part / slices(args));
    tile.row_start = opaque(tile.row_start);
    const auto columns = [&] {
      return matrices<!kByKeys>(reread(args), tile.batch, walk.head,
                                tile.column_start + walk.column,
                                walk.steps > 0 ? tile.mask.keys - walk.column : 0);
    };
    const auto start_columns = [&] {
      const Matrices next = columns();
      return together(start(lds.step.columns.qk, next.qk),
                      start(lds.step.columns.values, next.values));
    };
    finish_load(start_columns());

    const ScoreScale scale(args.scale, args.softcap, args.dim_qk);
    const bool biased = Config::kGeneral && (args.has_bias || args.has_bias_f32);
    PerQuery lse, delta;
    if constexpr (!kByKeys) load_queries(args, lse, delta, tile, walk, row);
    Gradient d_qk{}, d_values{};
    TW_NO_UNROLL
    while (walk.steps > 0) {
      lds_barrier();  // the columns are whole, and the last transposed ones have been read
      const auto loading_transposed = start_transposed(lds.step, columns(), slice);
      if constexpr (kByKeys) load_queries(reread(args), lse, delta, tile, walk, row);
      schedule_barrier();
      Scores scores{}, dp{};
      mma<kDimQk>(scores, own_qk, lds.step.columns.qk);
      mma<kDimV>(dp, own_values, lds.step.columns.values);

      scale.apply(scores);
      dp = dp - delta;
      if (scale.softcap > 0) dp = dp * (1 - scores * scores);
      if (biased) add_bias(reread(args), tile, walk, scores, scale.unit(), row);
      hide(scores, tile.mask, tile.first + row, tile.rows - row, walk.column, -infinity());
      const u64 seen = biased ? seen_in(scores) : ~u64{0};
      const float unit = biased ? 1 : scale.unit();
      const Scores p =
          map([=](float x, float total) { return unless_hidden(x, exponential(x * unit - total)); },
              scores, lse);
      const Scores ds =
          map([](float x, float product) { return unless_hidden(x, product); }, scores, p * dp);
      if constexpr (kAtomic) store(lds.step.ds, row, 0, ds);
      finish_load(loading_transposed);

      lds_barrier();  // the transposed columns and ds are whole, and the columns have been read
      const Walk current = walk;
      walk.advance();
      const auto loading_columns = start_columns();
      schedule_barrier();
      mma(d_qk, to_operand(ds), only_seen(lds.step.transposed[0], seen));
      if constexpr (kByKeys) mma(d_values, to_operand(p), only_seen(lds.step.transposed[1], seen));
      if constexpr (kAtomic) add_dq(reread(args), tile, current, lds.step.ds, keys_for_dq, slice);
      finish_load(loading_columns);
    }

    const Args& late = reread(args);
    const auto write = [&](const auto& matrix, const Gradient& gradient) {
      store(matrix.from(row, slice), gradient);
    };
    const auto own_rows = [&](T* tensor, const i64(&strides)[4], i64 width) {
      return rows_of(tensor, strides, tile.batch, tile.head, tile.row_start + tile.first, tile.rows,
                     width);
    };
    d_qk = d_qk * scale.scale;
    if constexpr (!kByKeys) {
      write(own_rows(late.dq, late.dq_strides, late.dim_qk), d_qk);
    } else if (late.splits > 1) {
      write(Workspace{late}.partial_dk(split, tile), d_qk);
      write(Workspace{late}.partial_dv(split, tile), d_values);
    } else {
      write(own_rows(late.dk, late.dk_strides, late.dim_qk), d_qk);
      write(own_rows(late.dv, late.dv_strides, late.dim_v), d_values);
    }
  }

 private:
  static TW_DEVICE u32 slices(const Args& args) {
    return kDimQk == kWidth ? 1 : ceil_div<u32>(larger(args.dim_qk, args.dim_v), kWidth);
  }

  template <bool OfKeys>
  static TW_DEVICE Matrices matrices(const Args& args, int batch, int head, int row, int rows) {
    if constexpr (OfKeys) {
      return {rows_of(args.k, args.k_strides, batch, head, row, rows, args.dim_qk),
              rows_of(args.v, args.v_strides, batch, head, row, rows, args.dim_v)};
    } else {
      return {rows_of(args.q, args.q_strides, batch, head, row, rows, args.dim_qk),
              rows_of(args.d_o, args.d_o_strides, batch, head, row, rows, args.dim_v)};
    }
  }

  template <class Tile>
  static TW_DEVICE auto start(Tile& tile, const GlobalMatrix<const T>& matrix) {
    return start_load<kThreads, !Config::kGeneral>(tile, matrix);
  }

  static TW_DEVICE auto start_transposed(Step& step, const Matrices& columns, int slice) {
    const auto first = start(step.transposed[0], columns.qk.from(0, slice));
    if constexpr (kByKeys) {
      return together(first, start(step.transposed[1], columns.values.from(0, slice)));
    } else {
      return first;
    }
  }

  template <class Loaded, class Tile>
  static TW_DEVICE Loaded through_lds(Tile& lds, const GlobalMatrix<const T>& matrix, int row) {
    Loaded operand;
    finish_load(start(lds, matrix));
    lds_barrier();
    load(operand, lds.from(row));
    lds_barrier();
    return operand;
  }

  // The wave's rows, for all its steps.
  template <int Depth, class Tile>
  static TW_DEVICE auto keep(Tile& lds, const GlobalMatrix<const T>& matrix, int row) {
    if constexpr (Config::kRowsInRegisters) {
      return through_lds<OperandA<Atom, kRows, Depth>>(lds, matrix, row);
    } else {
      finish_load(start(lds, matrix));
      return lds.from(row);
    }
  }

  static TW_DEVICE auto transposed_keys(const GlobalMatrix<const T>& k) {
    if constexpr (kAtomic) {
      auto& lds = lds_as<LdsTile<Atom, kWidth, kTile, Major::mn>, Config::kLdsBytes>();
      return through_lds<OperandB<Atom, kShareColumns, kTile>>(
          lds, k, wave_index() % kWavesAcross * kShareColumns);
    } else {
      return nullptr;
    }
  }

  // Past the last query, the last one's values stand in.
  static TW_DEVICE void load_queries(const Args& args, PerQuery& lse, PerQuery& delta,
                                     const BackwardTile& tile, const Walk& walk, int row) {
    const Workspace workspace{args};
    const i64 first =
        kByKeys ? workspace.query_index(tile.batch, walk.head, tile.column_start + walk.column)
                : workspace.query_index(tile.batch, tile.head, tile.row_start + tile.first);
    const u32 last = (kByKeys ? tile.mask.keys - walk.column : tile.rows) - 1;
    const auto read = [&](const f32* values) {
      return PerQuery::from_lane_grid([&](int r, int c) {
        const u32 query = kByKeys ? PerQuery::column(c) : row + PerQuery::row(r);
        return *in_global<4>(values + first + smaller(query, last));
      });
    };
    lse = read(args.lse);
    delta = read(workspace.deltas());
  }

  static TW_DEVICE void add_bias(const Args& args, const BackwardTile& tile, const Walk& walk,
                                 Scores& scores, float unit, int row) {
    const auto add = [&](const auto* data, const i64(&strides)[4]) {
      const i64 down = strides[kByKeys ? 3 : 2], across = strides[kByKeys ? 2 : 3];
      data = row_of(data, strides, tile.batch, kByKeys ? walk.head : tile.head, 0);
      data += (tile.row_start + tile.first) * down + tile.column_start * across;
      Bias(data, down, across, tile.rows, tile.mask.keys).add_to(scores, unit, row, walk.column);
    };
    args.has_bias ? add(args.bias, args.bias_strides) : add(args.bias_f32, args.bias_f32_strides);
  }

  // A bias may hide a query or a key that holds NaN, which no factor of zero would stop.
  static TW_DEVICE float unless_hidden(float score, float value) {
    return Config::kGeneral && score == -infinity() ? 0 : value;
  }
  static TW_DEVICE u64 seen_in(const Scores& scores) {
    if constexpr (Config::kGeneral) return seen_columns(scores);
    return 0;
  }
  static TW_DEVICE auto only_seen(const Transposed& columns, u64 seen) {
    if constexpr (Config::kGeneral) {
      return SeenValues<Transposed>{columns, seen};
    } else {
      return columns.from(0);
    }
  }

  template <class Ds, class Keys>
  static TW_DEVICE void add_dq(const Args& args, const BackwardTile& tile, const Walk& walk,
                               const Ds& ds, const Keys& keys, int slice) {
    using Share = RegisterTile<Atom, Atom::kRows, kShareColumns>;
    const int column = slice + wave_index() % kWavesAcross * kShareColumns;
    for_each<kShareRows / Atom::kRows>([&](int strip) {
      const int row = wave_index() / kWavesAcross * kShareRows + strip * Atom::kRows;
      if (walk.column + row >= tile.mask.keys || column >= args.dim_qk) return;
      Share share{};
      mma(share, ds.from(row), keys);
      f32* const sums = Workspace{args}.strip(tile.batch, walk.head, tile.segment,
                                              tile.column_start, walk.column + row);
      for_each_sum<Share>([&](u32 offset, int j, int i) {
        write<Write::atomic>(sums + column * Atom::kRows + offset,
                             sum_vector(share.atoms[0][j], i));
      });
    });
  }
};

template <class Config, class Args>
TW_DEVICE void mma_backward(const Args& args) {
  using ByKeys = MmaBackward<Config, Args, Side::keys>;
  release_next_kernel();
  await_previous_kernel();
  const u32 key_blocks = ByKeys::tiles(args).count();
  if (Config::kAtomic || block_index() < key_blocks) {
    ByKeys::run(args, block_index());
  } else if constexpr (!Config::kAtomic) {
    MmaBackward<Config, Args, Side::queries>::run(args, block_index() - key_blocks);
  }
}

}  // namespace tw::attention

#endif

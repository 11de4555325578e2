// The gradients of RMS norm and layer norm. A thread keeps to its columns from row to row, and sums
// dweight and dbias in registers. Every sum has a fixed order.
#ifndef TILEWRIGHT_NORM_BACKWARD_HPP
#define TILEWRIGHT_NORM_BACKWARD_HPP

#include "norm/kernels/summaries.hpp"

namespace tw::norm {

// Adds the values of the threads that lie a multiple of `width` apart, by halving. The first
// `width` threads get the sums. LDS has room for each thread's values.
template <int Threads, int Count>
TW_DEVICE void sum_down_block(Array<float, Count>& values, int width, char* lds) {
  if (width == Threads) return;
  const int thread = thread_index();
  TW_NO_UNROLL
  for (int half = Threads / 2; half >= width; half /= 2) {
    if (thread >= half && thread < 2 * half) store_aligned(lds + thread * sizeof(values), values);
    lds_barrier();
    if (thread < half) {
      const auto other = load_aligned<Array<float, Count>>(lds + (thread + half) * sizeof(values));
      for_each<Count>([&](int i) { values[i] += other[i]; });
    }
  }
  lds_barrier();
}

// dweight, and layer norm's dbias. With splits, the workspace starts with each one's part of them,
// as floats of the shape [splits, kCount, columns rounded up to fours].
template <Kind K, class T>
struct ColumnSums {
  static constexpr int kCount = K == Kind::layer_norm ? 2 : 1;
  using Four = Array<float, 4>;

  template <class Args>
  TW_DEVICE static i64 pitch(const Args& args) {
    return (args.columns + 3) & -4;
  }

  template <class Args>
  TW_DEVICE static float* part(const Args& args, i64 split, int which, i64 column) {
    return static_cast<float*>(args.workspace) + (split * kCount + which) * pitch(args) + column;
  }

  template <class Args>
  TW_DEVICE static void* end_of_parts(const Args& args) {
    return part(args, args.splits > 1 ? args.splits : 0, 0, 0);
  }

  template <int Count, class Args>
  TW_DEVICE static void write(const Args& args, int which, i64 first,
                              const Array<float, Count>& sums) {
    auto line = line_of(args.dweight, args.dweight_strides);
    if constexpr (kCount > 1) {
      if (which) line = line_of(args.dbias, args.dbias_strides);
    }
    for_each<Count>([&](int i) {
      if (first + i >= args.columns) return;
      *in_global<sizeof(T)>(line.data + (first + i) * line.stride) = narrow<T>(sums[i]);
    });
  }

  // The second pass: `finish_lanes` threads share the parts of four columns.
  template <int Threads, class Args>
  TW_DEVICE static void finish(const Args& args) {
    constexpr int kInFlight = 8;
    const int lanes = args.finish_lanes, width = Threads >> log2_of(lanes);
    const int lane = thread_index() >> log2_of(width);
    const i64 count = kCount * pitch(args);
    release_next_kernel();
    await_previous_kernel();
    for (i64 base = i64{block_index()} * width * 4; base < count; base += args.blocks * width * 4) {
      const i64 item = base + (thread_index() & (width - 1)) * 4;
      Four sums{};
      for (i64 first = lane; first < args.splits; first += kInFlight * lanes) {
        Array<Four, kInFlight> parts;
        for_each<kInFlight>([&](int i) {
          const i64 split = first + i * lanes;
          const bool exists = item < count && split < args.splits;
          parts[i] = bit_cast<Four>(load_or_zero<16>(part(args, split, 0, item), exists));
        });
        for_each<4 * kInFlight>([&](int i) { sums[i % 4] += parts[i / 4][i % 4]; });
      }
      sum_down_block<Threads>(sums, width, block_lds<Threads * sizeof(Four)>());
      const bool is_bias = item >= pitch(args);
      if (lane == 0 && item < count) write(args, is_bias, item - is_bias * pitch(args), sums);
    }
  }
};

template <class Config, class Args>
class Backward {
  static constexpr int kThreads = Config::kThreads, kVectors = Config::kVectors;
  static constexpr int kLength = Config::kVectorLength;
  using T = typename Config::Element;
  using Columns = norm::Columns<T, kLength, kVectors>;
  using Vector = typename Columns::Vector;
  using Floats = typename Vector::Floats;
  using Tile = typename Columns::Tile;
  using Summary = norm::Summary<Config::kKind, true>;
  using Team = norm::Team<Summary, kThreads>;
  using ColumnSums = norm::ColumnSums<Config::kKind, T>;
  using Sums = Array<Array<Floats, kVectors>, ColumnSums::kCount>;
  static constexpr int kExchangeBytes = kThreads * sizeof(Floats);
  static_assert(kExchangeBytes + Team::kLdsBytes <= Config::kLdsBytes);

 public:
  // A team holds a whole row of x and dy in registers. A block is a split.
  TW_DEVICE static void resident(const Args& args) {
    char* const lds = block_lds<Config::kLdsBytes>();
    Team team(args.lanes, lds + kExchangeBytes);
    const i64 rows = RowIndex::count(args), step = args.splits * team.per_block;
    const auto columns_of = [&](i64 flat) {
      return Columns(0, flat < rows ? static_cast<int>(args.columns) : 0, team.lane, team.lanes);
    };
    const auto fetch = [&](i64 flat) {
      return load(reread(args), RowIndex::of(reread(args), flat), columns_of(flat));
    };

    release_next_kernel();
    await_previous_kernel();
    i64 base = i64{block_index()} * team.per_block;
    Inputs next;
    if (Config::kPrefetch && base < rows) next = fetch(base + team.index);
    const Tile weight = load_weight(args, columns_of(0));
    Sums sums{};
    for (; base < rows; base += step) {
      const i64 flat = base + team.index;
      const Inputs now = Config::kPrefetch ? next : fetch(flat);
      if constexpr (Config::kPrefetch) next = fetch(flat + step);
      const Columns columns = columns_of(flat);
      Summary summary;
      add(summary, columns, now, weight);
      write_dx(reread(args), flat, columns, now, weight, team.merged(summary), sums);
    }
    write_sums(reread(args), block_index(), 0, team, sums, lds);
  }

  // Stage 0 sums up the rows, each in `pieces`. In stage 1 a block takes one tile's columns in one
  // split's rows.
  TW_DEVICE static void streamed(const Args& args) {
    char* const lds = block_lds<Config::kLdsBytes>();
    Team team(args.lanes, lds + kExchangeBytes);
    auto* const summaries = static_cast<Summary*>(ColumnSums::end_of_parts(args));
    release_next_kernel();
    await_previous_kernel();
    if (args.stage == 0) {
      summarise_pieces(args, team, summaries);
    } else {
      walk_down_columns(args, team, summaries, lds);
    }
  }

 private:
  struct Inputs {
    Tile x, dy;
  };

  TW_DEVICE static void summarise_pieces(const Args& args, Team& team, Summary* summaries) {
    const i64 pieces = RowIndex::count(args) * args.pieces;
    for (i64 base = i64{block_index()} * team.per_block; base < pieces;
         base += args.blocks * team.per_block) {
      const i64 piece = base + team.index, flat = static_cast<u64>(piece) / args.pieces;
      const bool exists = piece < pieces;
      const RowIndex row = RowIndex::of(reread(args), flat);
      const i64 begin = (piece - flat * args.pieces) * args.span;
      const i64 end = exists ? smaller(begin + args.span, args.columns) : begin;
      Summary summary;
      for (i64 start = begin; start < end; start += team.lanes * kVectors * kLength) {
        const Columns columns(start, end, team.lane, team.lanes);
        const Inputs inputs = load(reread(args), row, columns);
        add(summary, columns, inputs, load_weight(reread(args), columns));
      }
      summary = team.merged(summary);
      if (exists && team.lane == 0) *in_global<alignof(Summary)>(summaries + piece) = summary;
    }
  }

  TW_DEVICE static void walk_down_columns(const Args& args, const Team& team,
                                          const Summary* summaries, char* lds) {
    const int tile_length = team.lanes * kVectors * kLength;
    const i64 rows = RowIndex::count(args), tiles = ceil_div<u64>(args.columns, tile_length);
    for (i64 block = block_index(); block < tiles * args.splits; block += args.blocks) {
      const i64 split = static_cast<u64>(block) / tiles;
      const i64 begin = (block - split * tiles) * tile_length;
      const Tile weight =
          load_weight(reread(args), Columns(begin, args.columns, team.lane, team.lanes));
      Sums sums{};
      for (i64 base = split * team.per_block; base < rows; base += args.splits * team.per_block) {
        // From the last row up, which is likeliest still in the cache.
        const i64 flat = larger<i64>(rows - 1 - base - team.index, 0);
        const bool exists = base + team.index < rows;
        const Columns columns(begin, exists ? args.columns : 0, team.lane, team.lanes);
        const Inputs inputs = load(reread(args), RowIndex::of(reread(args), flat), columns);
        const int pieces = args.pieces, piece = team.lane % kWaveSize;
        Summary summary = summaries[flat * pieces + smaller(piece, pieces - 1)];
        if (pieces > 1) {
          if (piece >= pieces) summary = {};
          summary.merge({team.lanes});
        }
        write_dx(reread(args), flat, columns, inputs, weight, summary, sums);
      }
      write_sums(reread(args), split, begin, team, sums, lds);
    }
  }

  TW_DEVICE static Inputs load(const Args& args, const RowIndex& row, const Columns& columns) {
    return {columns.load(line_of(args.x, args.x_strides, row)),
            columns.load(line_of(args.dy, args.dy_strides, row))};
  }

  TW_DEVICE static Tile load_weight(const Args& args, const Columns& columns) {
    Tile tile;
    const auto line = line_of(args.weight, args.weight_strides);
    for_each<kVectors>([&](int i) { tile[i] = columns.load_optional(line, i); });
    for_each<kVectors>([&](int i) { tile[i] = tile[i].or_ones(!args.weight); });
    return tile;
  }

  // The zero takes the compiler's fused multiply-add, so every use sees one rounded product.
  TW_DEVICE static float gradient(float dy, float weight) { return dy * weight + 0.f; }

  TW_DEVICE static void add(Summary& summary, const Columns& columns, const Inputs& inputs,
                            const Tile& weights) {
    summary.add(inputs.x, [&](auto visit) {
      columns.for_each_vector([&](int i) {
        const Floats dy = inputs.dy[i].widened(), weight = weights[i].widened();
        Floats g;
        for_each<kLength>([&](int j) { g[j] = gradient(dy[j], weight[j]); });
        visit(inputs.x[i].widened(), g);
      });
    });
  }

  TW_DEVICE static void write_dx(const Args& args, i64 flat, const Columns& columns,
                                 const Inputs& inputs, const Tile& weights, const Summary& summary,
                                 Sums& sums) {
    const auto normaliser = Normaliser<Summary>::of(summary, args);
    const auto line = line_of(args.dx, args.dx_strides, RowIndex::of(args, flat));
    columns.for_each_vector([&](int i) {
      const Floats x = inputs.x[i].widened(), dy = inputs.dy[i].widened();
      const Floats weight = weights[i].widened();
      Floats dx;
      for_each<kLength>([&](int j) {
        const float normal = normaliser(x[j]);
        dx[j] = normaliser.input_gradient(normal, gradient(dy[j], weight[j]));
        sums[0][i][j] += dy[j] * normal;
        if constexpr (ColumnSums::kCount > 1) sums[1][i][j] += dy[j];
      });
      columns.store(line, i, Vector::rounded(dx));
    });
  }

  // Of all teams, for the tile that starts at `begin`.
  TW_DEVICE static void write_sums(const Args& args, i64 split, i64 begin, const Team& team,
                                   Sums& sums, char* lds) {
    for_each<ColumnSums::kCount * kVectors>([&](int n) {
      const int which = n / kVectors, vector = n % kVectors;
      const i64 column = begin + (vector * team.lanes + team.lane) * kLength;
      Floats& values = sums[which][vector];
      sum_down_block<kThreads>(values, team.lanes, lds);
      if (team.index > 0 || column >= args.columns) return;
      if (args.splits > 1) {
        float* const part = ColumnSums::part(args, split, which, column);
        store_global(in_global<smaller<int>(sizeof(values), 16)>(part), values);
      } else {
        ColumnSums::write(args, which, column, values);
      }
    });
  }
};

}  // namespace tw::norm

#endif

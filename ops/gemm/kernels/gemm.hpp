// The tiled GEMM: one block computes one tile of C, or one split of that tile's K.
#ifndef TILEWRIGHT_OPS_GEMM_HPP
#define TILEWRIGHT_OPS_GEMM_HPP

#include "tilewright/device/pipeline/main_loop.hpp"
#include "tilewright/device/pipeline/tile_scheduler.hpp"
#include "tilewright/device/tile/epilogue.hpp"
#include "tilewright/device/tile/mapped_source.hpp"
#include "tilewright/device/tile/matrix_source.hpp"
#include "tilewright/device/tile/tile_copy.hpp"

namespace tw {

// One operand's share of an instance's axes.
template <int Tile, int Waves, bool KMajor, int Vector>
struct Side {
  static constexpr int kTile = Tile;
  static constexpr int kWaves = Waves;
  static constexpr bool kKMajor = KMajor;
  static constexpr int kVector = Vector;
};

// The kernel always writes along rows. For a column-major C it computes the transpose, with B on
// the left.
template <class Config>
struct GemmParts {
  using T = typename Config::Element;
  using Atom = typename Config::Atom;
  static constexpr bool kFlipped = !Config::kRowMajorC;
  using Left = Choose<kFlipped, typename Config::B, typename Config::A>;
  using Right = Choose<kFlipped, typename Config::A, typename Config::B>;
  static constexpr int kWaves = Left::kWaves * Right::kWaves;
  static constexpr int kThreads = kWaves * kWaveSize;

  template <class Of>
  using Shape = CopyShape<
      LdsTile<Atom, Of::kTile, Config::kTileK, Of::kKMajor ? Major::k : Major::mn, Of::kVector>,
      kThreads>;
  template <class Of>
  using Source = MatrixSource<T, Shape<Of>>;
  template <class Of>
  using Copy = TileCopy<Shape<Of>, Source<Of>>;

  using Stage = typename Feed<Copy<Left>, Copy<Right>>::Stage;
  using Tile = RegisterTile<Atom, Left::kTile / Left::kWaves, Right::kTile / Right::kWaves>;
  template <class Last, class Declared = NoEpilogue>
  using DestinationWith = Output<Accumulator<T>, typename Config::Out, Config::kVectorC,
                                 Config::kEpilogue, Config::kWrite, Last, Declared>;
  using Destination = DestinationWith<Unchanged>;

  template <class Of, class Op>
  static TW_DEVICE auto copy_of(const Panel<T>& panel, Op op) {
    if constexpr (kSame<Op, Unchanged>) {
      return Copy<Of>(Source<Of>(panel));
    } else {
      using Mapped = MappedSource<T, Shape<Of>, Source<Of>, Op>;
      return TileCopy<Shape<Of>, Mapped>(Mapped(Source<Of>(panel), op));
    }
  }

  static_assert(Config::kLdsBytes ==
                    larger<int>(Config::kStages * sizeof(Stage), sizeof(StagedRows<Tile>[kWaves])),
                "the family's lds_bytes disagrees with the kernel");
};

template <bool First, class A, class B>
TW_DEVICE Choose<First, A, B> pick(A a, B b) {
  if constexpr (First) {
    return a;
  } else {
    return b;
  }
}

// `matrix` has K along its columns.
template <class T, int Tile>
TW_DEVICE Panel<T> panel_of(const MatrixArg& matrix, u32 batch, i64 first_row, i64 rows) {
  return {static_cast<const T*>(matrix.data) + batch * matrix.batch_stride +
              first_row * matrix.row_stride,
          matrix.row_stride, matrix.column_stride,
          static_cast<u32>(smaller<i64>(Tile, rows - first_row))};
}

// a_op(x) and b_op(x) apply to each element that is read, and c_op(x, row, column, batch) to each
// result, after the fused epilogue and before the rounding.
template <class Config, class AOp = Unchanged, class BOp = Unchanged, class COp = Unchanged,
          class Args = GemmArgs>
TW_DEVICE void gemm(const Args& args, AOp a_op = {}, BOp b_op = {}, COp c_op = {}) {
  using Parts = GemmParts<Config>;
  using T = typename Parts::T;
  using Left = typename Parts::Left;
  using Right = typename Parts::Right;
  using Tile = typename Parts::Tile;

  OutputArgs out = Parts::kFlipped ? transposed(args.output) : args.output;
  const MatrixArg left = Parts::kFlipped ? transposed(args.b) : args.a;
  const MatrixArg right = Parts::kFlipped ? args.a : transposed(args.b);

  const TileScheduler<Left::kTile, Right::kTile, 8, Config::kChiplets> tiles(u64(out.m), u64(out.n),
                                                                             out.batch, out.splits);
  const TilePlace place = tiles[args.first_block + block_index()];
  const i64 row = place.row, column = place.column;

  if constexpr (!kSame<COp, Unchanged>) {
    // The functor needs whole sums, so the first split takes all of K.
    static_assert(Config::kWrite == Write::store, "a C functor cannot follow atomic adds");
    if (place.split > 0) return;
    out.splits = 1;
    out.partials = nullptr;
  }

  const u32 k_steps = ceil_div<u64>(args.k, Config::kTileK);
  const u32 first = split_start(k_steps, out.splits, place.split);
  const u32 end = split_start(k_steps, out.splits, place.split + 1);
  const u32 last_depth = smaller<i64>(Config::kTileK, args.k - (end - 1ll) * Config::kTileK);

  char* lds = block_lds<Config::kLdsBytes>();
  const u32 wave_number = wave_index();
  Tile acc{};
  const WaveShare<Tile, Config::kTileK> wave{acc, wave_number / Right::kWaves * Tile::kRows,
                                             wave_number % Right::kWaves * Tile::kColumns};

  await_previous_kernel();
  if (first < end) {
    auto left_copy = Parts::template copy_of<Left>(
        panel_of<T, Left::kTile>(left, place.batch, row, out.m), pick<Parts::kFlipped>(b_op, a_op));
    auto right_copy =
        Parts::template copy_of<Right>(panel_of<T, Right::kTile>(right, place.batch, column, out.n),
                                       pick<Parts::kFlipped>(a_op, b_op));
    Feed<decltype(left_copy), decltype(right_copy)> feed{
        left_copy, right_copy, {first, end - first, last_depth}};
    run_main_loop<Config::kPipeline, Config::kStages>(feed, wave, lds);
  }
  release_next_kernel();

  const auto last = [=](auto value, i64 down, i64 across, u32 batch) {
    return Parts::kFlipped ? c_op(value, across, down, batch) : c_op(value, down, across, batch);
  };
  using Destination =
      typename Parts::template DestinationWith<decltype(last), decltype(epilogue_of(args))>;
  drain(acc, Destination(out, place.batch, place.split, last, epilogue_of(args)), row + wave.row,
        column + wave.column, reinterpret_cast<StagedRows<Tile>*>(lds)[wave_number]);
}

}  // namespace tw

#endif

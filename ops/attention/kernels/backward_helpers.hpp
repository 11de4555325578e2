// The kernels that run before and after those that multiply.
#ifndef TILEWRIGHT_ATTENTION_BACKWARD_HELPERS_HPP
#define TILEWRIGHT_ATTENTION_BACKWARD_HELPERS_HPP

#include "attention/kernels/backward_workspace.hpp"
#include "attention/kernels/scores.hpp"
#include "attention/kernels/wide_store.hpp"

namespace tw::attention {

template <class Atom, int Threads, class Args>
class BackwardHelpers {
  using T = typename Atom::Element;
  using Workspace = BackwardWorkspace<Atom, Args>;
  using Vector = Array<T, 8>;
  static constexpr int kLanesInRow = 8, kTile = Threads / kWaveSize * Atom::kRows;
  static constexpr int kSplitTile = 8;  // keys are split when they are few

 public:
  // Works out the deltas, and clears the counter and the sums.
  static TW_DEVICE void prepare(const Args& args) {
    const Workspace workspace{args};
    const i64 thread = i64{block_index()} * Threads + thread_index();
    if (thread == 0) *in_global<4>(workspace.counter()) = 0;

    const u32 query = thread / kLanesInRow, seq_q = args.seq_q, heads = args.heads;
    const bool exists = query < args.batch * args.heads * args.seq_q;
    float delta = 0;
    if (exists) {
      const u32 batch = query / seq_q / heads, head = query / seq_q % heads, row = query % seq_q;
      const T* const o = row_of(args.o, args.o_strides, batch, head, row);
      const T* const d_o = row_of(args.d_o, args.d_o_strides, batch, head, row);
      for (int column = thread % kLanesInRow * 8; column < args.dim_v; column += kLanesInRow * 8) {
        const Vector x = read(o + column), y = read(d_o + column);
        for_each<8>([&](int i) { delta += widen(x[i]) * widen(y[i]); });
      }
    }
    for (int lanes = 1; lanes < kLanesInRow; lanes *= 2) delta += shuffle_xor(delta, lanes);
    if (exists && thread % kLanesInRow == 0) *in_global<4>(workspace.deltas() + query) = delta;

    for (i64 i = 4 * thread; i < workspace.sum_count(); i += 4 * args.blocks * Threads) {
      store_global(in_global<16>(workspace.sums() + i), Array<f32, 4>{});
    }
  }

  // Rounds the sums of dq, adds up the splits of dk and dv, and gives zeros to the rows that the
  // mask left out. Blocks of queries come first, so the grid may end with them.
  static TW_DEVICE void finish(const Args& args) {
    const BackwardTiles<kTile, Args> queries{args, Side::queries}, keys{args, Side::keys};
    const BackwardTiles<kSplitTile, Args> split_keys{args, Side::keys};
    if (block_index() < queries.count()) {
      const BackwardTile tile = queries[block_index()];
      clear(args.dq, args.dq_strides, args.dim_qk, tile);
      if (args.summed_dim > 0) round_sums(args, tile);
    } else {
      const u32 index = block_index() - queries.count();
      const BackwardTile tile = args.splits > 1 ? split_keys[index] : keys[index];
      clear(args.dk, args.dk_strides, args.dim_qk, tile);
      clear(args.dv, args.dv_strides, args.dim_v, tile);
      if (args.splits > 1) add_splits(args, tile);
    }
  }

 private:
  static TW_DEVICE bool is_aligned(const T* address) {
    return reinterpret_cast<u64>(address) % sizeof(Vector) == 0;
  }

  static TW_DEVICE Vector read(const T* address) {
    if (is_aligned(address)) return load_aligned<Vector>(in_global<16>(address));
    Vector values;
    for_each<8>([&](int i) { values[i] = *in_global<2>(address + i); });
    return values;
  }

  static TW_DEVICE void write(T* address, const Vector& values) {
    if (is_aligned(address)) return store_global(in_global<16>(address), values);
    for_each<8>([&](int i) { *in_global<2>(address + i) = values[i]; });
  }

  template <class Visit>
  static TW_DEVICE void for_each_vector(u32 rows, u32 width, Visit visit) {
    for (u32 i = 8 * thread_index(); i < rows * width; i += 8 * Threads)
      visit(i / width, i % width);
  }

  static TW_DEVICE void clear(T* tensor, const i64 (&strides)[4], int width,
                              const BackwardTile& tile) {
    for_each_vector(tile.unseen.length(), width, [&](int row, int column) {
      write(row_of(tensor, strides, tile.batch, tile.head, tile.unseen.begin + row) + column, {});
    });
  }

  static TW_DEVICE void round_sums(const Args& args, const BackwardTile& tile) {
    using Sums = RegisterTile<Atom, Atom::kRows, 64>;
    const int row = wave_index() * Atom::kRows;
    if (row >= tile.rows) return;
    const f32* const strip = Workspace{args}.strip(tile.batch, tile.head, tile.segment,
                                                   tile.row_start, tile.first + row);
    const auto dq = rows_of(args.dq, args.dq_strides, tile.batch, tile.head,
                            tile.row_start + tile.first, tile.rows, args.dim_qk);
    const float scale = ScoreScale(args.scale, args.softcap, args.dim_qk).scale;
    for (int column = 0; column < args.dim_qk; column += Sums::kColumns) {
      Sums sums;
      for_each_sum<Sums>([&](u32 offset, int j, int first) {
        const f32* const address = strip + column * Atom::kRows + offset;
        const auto values = load_aligned<SumVector>(in_global<sizeof(SumVector)>(address));
        for_each<sizeof(values) / 4>(
            [&](int i) { sums.atoms[0][j][first + i] = values[i] * scale; });
      });
      store_wide(dq.from(row, column), sums);
    }
  }

  static TW_DEVICE void add_splits(const Args& args, const BackwardTile& tile) {
    for_each_vector(tile.rows, args.dim_qk + args.dim_v, [&](int row, int column) {
      Array<f32, 8> sums{};
      for (int split = 0; split < args.splits; ++split) {
        const f32* const address = Workspace{args}.partial(split, tile).from(row, column).data;
        const auto part = load_aligned<Array<f32, 8>>(in_global<16>(address));
        for_each<8>([&](int i) { sums[i] += part[i]; });
      }
      const int key = tile.row_start + tile.first + row;
      T* const dk = row_of(args.dk, args.dk_strides, tile.batch, tile.head, key);
      T* const dv = row_of(args.dv, args.dv_strides, tile.batch, tile.head, key);
      write(column < args.dim_qk ? dk + column : dv + (column - args.dim_qk), narrow_all<T>(sums));
    });
  }
};

}  // namespace tw::attention

#endif

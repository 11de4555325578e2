// What the backward kernels pass to each other, as attention_backward.yaml sizes it.
#ifndef TILEWRIGHT_ATTENTION_BACKWARD_WORKSPACE_HPP
#define TILEWRIGHT_ATTENTION_BACKWARD_WORKSPACE_HPP

#include "attention/kernels/backward_tiles.hpp"

namespace tw::attention {

template <class Atom, class Args>
struct BackwardWorkspace {
  const Args& args;

  // Resident blocks draw their tiles from this.
  TW_DEVICE u32* counter() const { return static_cast<u32*>(args.workspace); }

  // For each query, the sum of do * o over its row. They lie as lse does.
  TW_DEVICE f32* deltas() const { return static_cast<f32*>(args.workspace) + kGrain; }
  TW_DEVICE i64 query_index(int batch, int head, int row) const {
    return (batch * args.heads + head) * args.seq_q + row;
  }

  // The f32 sums of dq, where they are added atomically. They lie in strips of one atom's rows, of
  // which each sequence has its own. Within a strip they lie as for_each_sum says.
  TW_DEVICE f32* sums() const {
    return deltas() + ceil_div(args.batch * args.heads * args.seq_q, kGrain) * kGrain;
  }
  TW_DEVICE i64 strip_size() const { return Atom::kRows * args.summed_dim; }
  TW_DEVICE i64 sum_count() const { return args.batch * args.heads * strips() * strip_size(); }
  TW_DEVICE f32* strip(int batch, int head, int segment, int query_start, int row) const {
    const u32 index = u32(query_start) / Atom::kRows + segment + u32(row) / Atom::kRows;
    return sums() + ((batch * args.heads + head) * strips() + index) * strip_size();
  }

  // One split's share of a tile's dk, with that of dv beside it.
  TW_DEVICE GlobalMatrix<f32> partial(int split, const BackwardTile& tile) const {
    const i64 width = args.dim_qk + args.dim_v;
    const i64 head = (split * args.batch + tile.batch) * args.kv_heads + tile.head;
    const i64 row = head * args.seq_k + tile.row_start + tile.first;
    return {sums() + sum_count() + row * width, tile.rows, width};
  }
  TW_DEVICE GlobalMatrix<f32> partial_dk(int split, const BackwardTile& tile) const {
    GlobalMatrix<f32> both = partial(split, tile);
    both.columns = args.dim_qk;
    return both;
  }
  TW_DEVICE GlobalMatrix<f32> partial_dv(int split, const BackwardTile& tile) const {
    return partial(split, tile).from(0, args.dim_qk);
  }

 private:
  static constexpr i64 kGrain = 64;

  TW_DEVICE i64 strips() const { return u32(args.seq_q) / Atom::kRows + args.starts + 1; }
};

// The values that a lane adds at once.
using SumVector = Array<f32, kNativeAtomic<f32, 4> ? 4 : 1>;

// Calls visit(offset, j, i) for the SumVector at value i of atom j, in a tile of one strip. The
// lanes' vectors lie side by side, so that each instruction covers whole cache lines.
template <class Tile, class Visit>
TW_DEVICE void for_each_sum(Visit visit) {
  constexpr int kVector = sizeof(SumVector) / 4;
  constexpr int kValues = sizeof(typename Tile::Atom::Accumulators) / 4;
  for_each<Tile::kAcross * kValues / kVector>([&](int n) {
    visit((n * kWaveSize + lane_index()) * kVector, n * kVector / kValues, n * kVector % kValues);
  });
}

template <class Accumulators>
TW_DEVICE SumVector sum_vector(const Accumulators& atom, int first) {
  SumVector values;
  for_each<sizeof(SumVector) / 4>([&](int i) { values[i] = atom[first + i]; });
  return values;
}

}  // namespace tw::attention

#endif

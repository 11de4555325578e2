// The workspace, in which blocks leave their pieces of the contexts that were split.
#ifndef TILEWRIGHT_ATTENTION_PARTIALS_HPP
#define TILEWRIGHT_ATTENTION_PARTIALS_HPP

#include "attention/kernels/grouped_rows.hpp"

namespace tw::attention {

// A context whose pieces lie in successive shares. With one piece, it needs no merging.
struct alignas(16) Merge {
  Context context;
  int first_share, pieces;
};

// A share can end one split context and begin another, so it has two slots. Each holds a tile's
// normalised output and its log-sum-exp.
template <class Args>
struct Partials {
  const GroupedRows<Args>& rows;

  // There is a Merge for each context or for each share, whichever are fewer.
  TW_DEVICE u32 contexts() const { return rows.args.batch * rows.args.kv_heads; }
  TW_DEVICE bool merges_by_context() const { return contexts() <= rows.args.shares; }
  TW_DEVICE u32 merges() const { return smaller<u32>(contexts(), rows.args.shares); }
  TW_DEVICE Merge* merge(u32 index) const {
    return in_global<sizeof(Merge)>(first_merge() + rows.tile * rows.args.shares + index);
  }

  TW_DEVICE i64 first_row(int share, bool begins) const {
    return ((rows.tile * rows.args.shares + share) * 2 + begins) * rows.args.tile_rows;
  }
  TW_DEVICE float* output(i64 row) const {
    return reinterpret_cast<float*>(first_merge() + blocks()) + row * rows.args.dim_v;
  }
  TW_DEVICE float* lse(i64 row) const { return output(2 * blocks() * rows.args.tile_rows) + row; }

 private:
  TW_DEVICE Merge* first_merge() const { return static_cast<Merge*>(rows.args.workspace); }
  TW_DEVICE i64 blocks() const { return rows.tiles * rows.args.shares; }
};

}  // namespace tw::attention

#endif

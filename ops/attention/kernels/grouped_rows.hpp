// The heads that share keys share a tile. Its rows run over those heads, and then over the queries.
#ifndef TILEWRIGHT_ATTENTION_GROUPED_ROWS_HPP
#define TILEWRIGHT_ATTENTION_GROUPED_ROWS_HPP

#include "attention/kernels/query_tiles.hpp"

namespace tw::attention {

// One sequence's keys for one group of heads.
struct Context {
  int batch, kv_head;
};

// One tile's rows. They are the same for every context.
template <class Args>
struct GroupedRows {
  const Args& args;
  u32 group, tiles, tile;
  int first, count;

  // The last queries come first, since a causal mask leaves them the most work.
  TW_DEVICE GroupedRows(const Args& given, u32 block)
      : args(given), group(static_cast<u32>(args.heads) / static_cast<u32>(args.kv_heads)) {
    const u32 rows = group * args.seq_q, height = args.tile_rows;
    tiles = ceil_div(rows, height);
    tile = tiles - 1 - block % tiles;
    first = tile * height;
    count = smaller(rows - first, height);
  }

  // The same with the arguments read anew, and opaque, so that nothing is worked out ahead of
  // time and held in registers.
  TW_DEVICE GroupedRows anew() const { return {reread(args), *this}; }

  // Rows past the last stand for the last.
  TW_DEVICE int query(int row) const { return (first + smaller(row, count - 1)) / group; }
  TW_DEVICE int head(Context context, int row) const {
    return context.kv_head * group + (first + smaller(row, count - 1)) % group;
  }

  TW_DEVICE Mask mask(int keys) const {
    return {int(args.seq_q), keys, !!args.causal, args.window};
  }
  TW_DEVICE Range keys_seen(int keys) const {
    return mask(keys).keys_seen(query(0), query(count) - query(0) + 1);
  }

  template <class T>
  TW_DEVICE T* of(T* tensor, const i64 (&strides)[4], Context context, int row) const {
    return row_of(tensor, strides, context.batch, head(context, row), query(row));
  }

  template <class T, int Count>
  TW_DEVICE void put_output(Context context, int row, int column,
                            const Array<T, Count>& values) const {
    if (row >= count || column >= args.dim_v) return;
    T* place = of(args.o, args.o_strides, context, row) + column;
    if (reinterpret_cast<u64>(place) % sizeof(values) == 0) {
      store_global(in_global<sizeof(values)>(place), values);
    } else {
      for_each<Count>([&](int i) { *in_global<sizeof(T)>(place + i) = values[i]; });
    }
  }

  TW_DEVICE void put_lse(Context context, int row, float lse) const {
    if (row >= count || !args.return_lse) return;
    const i64 head_of_batch = context.batch * args.heads + head(context, row);
    *in_global<4>(args.lse + head_of_batch * args.seq_q + query(row)) = lse;
  }

 private:
  TW_DEVICE GroupedRows(const Args& given, const GroupedRows& same)
      : args(given),
        group(opaque(same.group)),
        tiles(opaque(same.tiles)),
        tile(opaque(same.tile)),
        first(opaque(same.first)),
        count(opaque(same.count)) {}
};

}  // namespace tw::attention

#endif

// The tiles of queries that blocks take, and their order.
#ifndef TILEWRIGHT_ATTENTION_QUERY_TILES_HPP
#define TILEWRIGHT_ATTENTION_QUERY_TILES_HPP

#include "attention/kernels/ragged.hpp"

namespace tw::attention {

struct QueryTile {
  int batch, head, kv_head;
  int query_start, key_start;  // of its sequence, along the tensors' axes
  int first, rows;             // within the sequence; an empty slot has no rows
  Mask mask;

  TW_DEVICE Range keys() const { return mask.keys_seen(first, rows); }
};

// The heads of all the batch are taken in sections, whose keys and values stay in cache. Within a
// section the last queries come first, since a causal mask leaves them the most work.
template <int Rows, class Args>
struct QueryTiles {
  const Args& args;

  TW_DEVICE u32 slots() const {
    const u32 queries = args.seq_q;
    return args.has_starts_q ? queries / Rows + args.starts + 1 : ceil_div<u32>(queries, Rows);
  }
  TW_DEVICE u32 count() const { return slots() * static_cast<u32>(args.batch * args.heads); }

  TW_DEVICE QueryTile operator[](u32 index) const {
    // Counted from the end, so that the last section is a whole one and has short tiles to spare.
    index = count() - 1 - index;
    const u32 heads = args.heads, section_heads = args.section_heads;
    const u32 first_head = index / (section_heads * slots()) * section_heads;
    const u32 width = smaller<u32>(section_heads, args.batch * heads - first_head);
    const u32 within = index - first_head * slots(), head = first_head + within % width;

    int slot = within / width;
    Range queries{0, static_cast<int>(args.seq_q)}, keys{0, static_cast<int>(args.seq_k)};
    if (args.has_starts_q) {
      const Segments of_q{args.starts_q, static_cast<int>(args.starts), queries.end};
      const Segments of_k{args.starts_k, static_cast<int>(args.starts), keys.end};
      const int segment = of_q.segment_of<Rows>(slot);
      slot -= of_q.first_slot<Rows>(segment);
      queries = of_q[segment];
      keys = of_k.is_sequence(segment) ? of_k[segment] : Range{};
    }
    QueryTile tile;
    tile.batch = head / heads;
    tile.head = head % heads;
    tile.kv_head = head % heads / (heads / static_cast<u32>(args.kv_heads));
    tile.query_start = queries.begin;
    tile.key_start = keys.begin;
    tile.first = smaller<i64>(i64{slot} * Rows, queries.length());
    tile.rows = smaller(queries.length() - tile.first, Rows);
    tile.mask = Mask(queries.length(), keys.length(), args.causal, args.window);
    return tile;
  }
};

// Row `row` of one head of a tensor [batch, heads, rows, ...].
template <class T>
TW_DEVICE T* row_of(T* tensor, const i64 (&strides)[4], int batch, int head, int row) {
  return tensor + batch * strides[0] + head * strides[1] + row * strides[2];
}

}  // namespace tw::attention

#endif

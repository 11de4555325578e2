// The tiles that the backward kernels' blocks take. A block keeps a tile of rows from one side,
// queries or keys, and steps through those columns of the other side that meet it.
#ifndef TILEWRIGHT_ATTENTION_BACKWARD_TILES_HPP
#define TILEWRIGHT_ATTENTION_BACKWARD_TILES_HPP

#include "attention/kernels/query_tiles.hpp"
#include "tilewright/device/tiles.hpp"

namespace tw::attention {

enum class Side { queries, keys };

// The queries that see no key, and the keys that no query sees, lie at a sequence's start. Here a
// sequence starts after them, so they are never read. That leaves its mask as it is.
struct BackwardTile {
  int batch, head, part;        // the head is one of the tile's own side
  int row_start, column_start;  // of its sequence, along the tensors' axes
  int first, rows;              // within the sequence
  Mask mask;                    // which columns each row meets
  Range unseen;                 // its share of the rows that were left out, along the axis
  int segment;
};

// The heads of all the batch are taken in sections that stay in cache. Within a section, the tiles
// to which a causal mask leaves the most work come first. Each tile is there `parts` times.
template <int Rows, class Args>
struct BackwardTiles {
  const Args& args;
  Side side;
  u32 parts = 1;

  TW_DEVICE u32 heads() const { return side == Side::keys ? args.kv_heads : args.heads; }
  TW_DEVICE u32 slots() const {
    const u32 rows = side == Side::keys ? args.seq_k : args.seq_q;
    return args.has_starts_q ? rows / Rows + args.starts + 1 : ceil_div<u32>(rows, Rows);
  }
  TW_DEVICE u32 count() const { return slots() * parts * heads() * static_cast<u32>(args.batch); }

  TW_DEVICE BackwardTile operator[](u32 index) const {
    const bool by_keys = side == Side::keys;
    // Counted from the end, so that the last section is a whole one and has short tiles to spare.
    index = count() - 1 - index;
    BackwardTile tile;
    tile.part = index % parts;
    index /= parts;
    const u32 section = by_keys ? args.section_kv_heads : args.section_heads;
    const u32 first_head = index / slots() / section * section;
    const u32 width = smaller<u32>(section, args.batch * heads() - first_head);
    const u32 within = index - first_head * slots(), head = first_head + within % width;
    tile.batch = head / heads();
    tile.head = head % heads();

    int slot = by_keys ? slots() - 1 - within / width : within / width;
    Range queries{0, static_cast<int>(args.seq_q)}, keys{0, static_cast<int>(args.seq_k)};
    tile.segment = 0;
    bool is_sequence = true;
    if (args.has_starts_q) {
      const Segments of_q{args.starts_q, static_cast<int>(args.starts), queries.end};
      const Segments of_k{args.starts_k, static_cast<int>(args.starts), keys.end};
      const Segments own = by_keys ? of_k : of_q;
      tile.segment = own.segment_of<Rows>(slot);
      slot -= own.first_slot<Rows>(tile.segment);
      queries = of_q[tile.segment];
      keys = of_k[tile.segment];
      is_sequence = own.is_sequence(tile.segment);
    }

    int seeing = args.causal ? smaller(queries.length(), keys.length()) : queries.length();
    int seen = keys.length();
    if (args.window > 0 && args.window < seen) seen = smaller<int>(seen, seeing + args.window - 1);
    if (!is_sequence || seeing == 0 || seen == 0) seeing = seen = 0;
    const Mask mask(seeing, seen, args.causal, args.window);
    const Range own = by_keys ? keys : queries;
    const int length = by_keys ? seen : seeing;
    tile.row_start = own.end - length;
    tile.column_start = by_keys ? queries.end - seeing : keys.end - seen;
    tile.first = smaller<i64>(i64{slot} * Rows, own.length());
    tile.rows = larger(smaller(length - tile.first, Rows), 0);
    tile.unseen = {own.begin + tile.first, smaller(own.begin + tile.first + Rows, tile.row_start)};
    tile.mask = mask;
    if (by_keys) {
      tile.mask.keys = seeing;
      tile.mask.low = 1 - mask.high;
      tile.mask.high = 1 - mask.low;
    }
    return tile;
  }
};

// Gives `hidden` to the places of a wave's tile that the mask hides, and to those past its first
// `rows` rows. A tile inside the band costs one branch.
template <class Tile>
TW_DEVICE void hide(Tile& tile, const Mask& mask, int first_row, int rows, int first_column,
                    float hidden) {
  const int begin = first_row + mask.low - first_column, end = first_row + mask.high - first_column;
  const int present = mask.keys - first_column;
  if ((begin + Tile::kRows <= 1) & (smaller(end, present) >= Tile::kColumns) &
      (rows >= Tile::kRows)) {
    return;
  }
  // Worked out anew, so that the lane's place holds no register between edges.
  const u32 lane = opaque(thread_index());
  const int own = Tile::Across::at(lane, 0);
  tile = Tile::from_lane_grid([&](int r, int c) {
    const int row = Tile::Down::at(lane, r), column = Tile::Across::at(0, c);
    const int limit = row < rows ? smaller(end + row, present) : 0;
    const bool is_seen = (column >= begin + row - own) & (column < limit - own);
    return is_seen ? tile.get(r, c) : hidden;
  });
}

// A tile's steps through its columns. Keys meet each step's queries in all the heads of their
// group, and their steps may be shared out among splits.
template <int Step, int Alignment>
struct ColumnWalk {
  int steps, column, head;
  Range heads;

  ColumnWalk() = default;
  template <class Args>
  TW_DEVICE ColumnWalk(const Args& args, Side side, const BackwardTile& tile, u32 split) {
    const u32 group = static_cast<u32>(args.heads) / static_cast<u32>(args.kv_heads);
    Range columns = tile.mask.keys_seen(tile.first, tile.rows);
    columns.begin -= columns.begin % Alignment;
    steps = ceil_div(columns.length(), Step);
    column = columns.begin;
    if (side == Side::queries) {
      head = tile.head / group;
      heads = {head, head + 1};
    } else {
      const u32 all = steps * group, skipped = split_start(all, args.splits, split);
      steps = split_start(all, args.splits, split + 1) - skipped;
      heads.begin = tile.head * group;
      heads.end = heads.begin + group;
      column += skipped / larger(group, 1u) * Step;
      head = heads.begin + skipped % larger(group, 1u);
    }
  }

  TW_DEVICE void advance() {
    --steps;
    if (++head == heads.end) head = heads.begin, column += Step;
  }
};

// `rows` rows of one head of a tensor [batch, heads, rows, width], from `row` on.
template <class T>
TW_DEVICE GlobalMatrix<T> rows_of(T* tensor, const i64 (&strides)[4], int batch, int head, int row,
                                  int rows, i64 width) {
  return {row_of(tensor, strides, batch, head, row), rows, width, strides[2]};
}

}  // namespace tw::attention

#endif

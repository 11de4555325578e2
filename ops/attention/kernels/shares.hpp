// Divides the work among blocks, from lengths that only the device knows. For each tile of rows,
// the contexts are laid end to end and cut into `shares` equal parts. A block thus takes many short
// contexts, or a piece of a long one. With no shares, each block takes one whole context.
#ifndef TILEWRIGHT_ATTENTION_SHARES_HPP
#define TILEWRIGHT_ATTENTION_SHARES_HPP

#include "attention/kernels/partials.hpp"

namespace tw::attention {

struct Piece {
  Context context;
  int length;  // of the whole sequence
  Range keys;
  u32 begins, ends;  // not bool, which on AMD takes two scalar registers
  int work;          // of the whole context

  TW_DEVICE Piece held() const {
    return {context, length, keys, opaque(begins), opaque(ends), work};
  }
};

// Every wave of a block works this out for itself. Pieces are cut between steps of Step keys.
template <int Step, class Cache, class Args>
class Share {
  // What starting a context costs, in keys. It also gives an empty one a block to write its zeros.
  static constexpr int kOverhead = 128;

 public:
  TW_DEVICE Share(const GroupedRows<Args>& rows, u32 index) : rows_(rows), index_(index) {
    const u32 kv_heads = rows.args.kv_heads;
    if (rows.args.shares == 0) {
      context_ = {int(index / kv_heads), int(index % kv_heads)};
      end_ = 1;
      return;
    }
    const int batch = rows.args.batch;
    const bool is_even = Cache{rows.args}.has_one_length();
    total_ = is_even ? batch * work_of(0) : scan(0, batch, ceil_div(batch, kWaveSize)).total;
    shares_ = smaller(rows.args.shares, total_);
    if (index >= shares_) {
      // Then the contexts are fewer than the shares, and this one has no Merge to write.
      return;
    }
    begin_ = index * total_ / shares_;
    end_ = (index + 1) * total_ / shares_;

    if (!is_even) find_sequence();
    const i64 each = work_of(context_.batch) / kv_heads;
    const u32 passed = (begin_ - start_) / each;
    context_ = {int(context_.batch + passed / kv_heads), int(passed % kv_heads)};
    start_ += passed * each;
  }

  TW_DEVICE bool has_more() const { return start_ < end_; }

  TW_DEVICE Piece piece(const GroupedRows<Args>& rows) const {
    Piece piece{context_, Cache{rows.args}.length(context_.batch), {}, true, true, 0};
    const Range keys = piece.keys = rows.keys_seen(piece.length);
    piece.work = keys.length() + kOverhead;
    if (rows.args.shares == 0) return piece;
    const auto cut = [&](i64 place) {
      const float part = static_cast<int>(place - start_) * reciprocal_fast(piece.work);
      const int steps = part * ceil_div(keys.length(), Step) + 0.5f;
      return keys.begin + smaller(steps * Step, keys.length());
    };
    piece.begins = begin_ <= start_, piece.ends = start_ + piece.work <= end_;
    piece.keys = {piece.begins ? keys.begin : cut(begin_), piece.ends ? keys.end : cut(end_)};
    return piece;
  }

  TW_DEVICE void pass(const GroupedRows<Args>& rows, const Piece& piece) {
    start_ += piece.work;
    if (rows.args.shares != 0 && thread_index() == 0) record(rows, piece, start_);
    if (++context_.kv_head == rows.args.kv_heads) context_ = {context_.batch + 1, 0};
  }

 private:
  struct Sums {
    i64 before, total;  // of the lanes below this one, and of all
  };

  TW_DEVICE i64 work_of(int batch) const {
    const int keys = rows_.keys_seen(Cache{rows_.args}.length(batch)).length();
    return (keys + kOverhead) * rows_.args.kv_heads;
  }

  // Each lane takes `run` of the sequences from `first` up to `end`.
  TW_DEVICE Sums scan(int first, int end, int run) const {
    Sums sums{};
    first += lane_index() * run;
    TW_UNROLL_BY(4)
    for (int batch = first; batch < smaller(first + run, end); ++batch)
      sums.total += work_of(batch);
    TW_UNROLL
    for (int lanes = 1; lanes < kWaveSize; lanes *= 2) {
      const i64 other = shuffle_xor(sums.total, lanes);
      if (lane_index() & lanes) sums.before += other;
      sums.total += other;
    }
    return sums;
  }

  // Narrows the batch down to the sequence in which the share begins.
  TW_DEVICE void find_sequence() {
    TW_NO_UNROLL
    for (int end = rows_.args.batch; end - context_.batch > 1;) {
      const int run = ceil_div(end - context_.batch, kWaveSize);
      const i64 before = scan(context_.batch, end, run).before;
      i64 last = start_ + before <= begin_ ? before * kWaveSize + lane_index() : 0;
      TW_UNROLL
      for (int lanes = 1; lanes < kWaveSize; lanes *= 2)
        last = larger(last, shuffle_xor(last, lanes));
      start_ += last / kWaveSize;
      context_.batch += last % kWaveSize * run;
      end = smaller(end, context_.batch + run);
    }
  }

  TW_DEVICE void record(const GroupedRows<Args>& rows, const Piece& piece, i64 stop) const {
    const Partials<Args> partials{rows};
    const bool by_context = partials.merges_by_context();
    if (by_context ? !piece.begins : stop < end_) return;
    const int last = piece.begins && !piece.ends ? (stop * shares_ - 1) / total_ : index_;
    const u32 context = context_.batch * rows.args.kv_heads + context_.kv_head;
    *partials.merge(by_context ? context : index_) = {context_, index_, last - index_ + 1};
  }

  const GroupedRows<Args>& rows_;
  int index_;
  Context context_{};
  // Places along all the work: of the next context, and the share's own two ends.
  i64 start_ = 0, begin_ = 0, end_ = 0, total_ = 0, shares_ = 0;
};

}  // namespace tw::attention

#endif

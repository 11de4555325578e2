// Sorts an expert layer's pairs into slots, and combines the slots' results. The sort is a stable
// counting sort without atomics: a block takes a chunk of the pairs, and each thread one expert.
#ifndef TILEWRIGHT_GROUPED_ROUTING_HPP
#define TILEWRIGHT_GROUPED_ROUTING_HPP

#include "grouped/kernels/expert_layer.hpp"

namespace tw::grouped {

template <class T, int Threads, class Args>
class Routing {
  // As unsigned numbers, negative ids lie past every expert too.
  static constexpr u32 kNoExpert = ~0u;

  struct Lds {
    alignas(16) u32 ids[Threads];
    u32 slots[Threads];
  };

 public:
  TW_DEVICE explicit Routing(const Args& args)
      : args_(args), workspace_(args), experts_(args.experts), top_k_(args.top_k) {
    release_next_kernel();
    await_previous_kernel();
  }

  TW_DEVICE void count() const {
    const u32 below = count_below(expert());
    if (expert() <= experts_) *count_at(chunk(), expert()) = below;
  }

  // With one chunk, this counts for itself.
  TW_DEVICE void place() const {
    const u32 own = expert();
    u32 slot = 0;
    if (args_.chunks == 1) {
      slot = count_below(own);
    } else if (own < experts_) {
      TW_UNROLL_BY(16)
      for (u32 other = 0; other < u32(args_.chunks); ++other) {
        slot += *count_at(other, own + (other < chunk()));
      }
    }
    walk_chunk(
        [&](u32 id, u32 place) {
          if (id == own) lds().slots[place] = slot++;
        },
        [&](u32 id, u32 pair) {
          if (id >= experts_ || id / Threads != own / Threads) return;
          const u32 given = lds().slots[thread_index()];
          *in_global<4>(workspace_.slot_of_pair + pair) = given;
          *in_global<4>(workspace_.token_of_slot + given) = pair / top_k_;
        });
    if (own < experts_ && chunk() + 1 == args_.chunks) *in_global<4>(workspace_.ends + own) = slot;
  }

  // Each thread adds up eight columns of one token, in the order of its pairs.
  TW_DEVICE void combine() const {
    const Strided<T> y = strided(args_.y, args_.y_strides);
    const u64 vectors = workspace_.outputs.row_stride / 8;
    TW_NO_UNROLL
    for (u64 i = u64{block_index()} * Threads + thread_index(); i < args_.tokens * vectors;
         i += args_.blocks * Threads) {
      const u32 token = i / vectors, column = i % vectors * 8;
      const auto results = narrow_all<T>(weighted_sum(token, column));
      if (y.template takes_vectors<8>(args_.hidden)) {
        store_global(in_global<16>(y.at(token, column)), results);
      } else {
        for_each<8>([&](int c) {
          if (column + c < args_.hidden)
            *in_global<sizeof(T)>(y.at(token, column + c)) = results[c];
        });
      }
    }
  }

 private:
  static TW_DEVICE Lds& lds() { return *reinterpret_cast<Lds*>(block_lds<sizeof(Lds)>()); }
  TW_DEVICE u32 chunk() const { return block_index() % u32(args_.chunks); }
  TW_DEVICE u32 expert() const {
    return block_index() / u32(args_.chunks) * Threads + thread_index();
  }

  TW_DEVICE u32* count_at(u32 chunk, u32 expert) const {
    return in_global<4>(workspace_.counts + u64{chunk} * (experts_ + 1) + expert);
  }

  TW_DEVICE u32 id_of(u32 token, u32 choice) const {
    return *in_global<4>(strided(args_.expert_ids, args_.expert_ids_strides).at(token, choice));
  }

  // In batches of a pair for each thread: every thread looks at all the ids, and then ends its own.
  template <class Look, class End>
  TW_DEVICE void walk_chunk(Look look, End end) const {
    const u32 pairs = args_.tokens * top_k_, length = ceil_div<u32>(pairs, args_.chunks);
    const u32 last = smaller((chunk() + 1) * length, pairs);
    TW_NO_UNROLL
    for (u32 first = chunk() * length; first < last; first += Threads) {
      const u32 pair = first + thread_index();
      const u32 id = pair < last ? id_of(pair / top_k_, pair % top_k_) : kNoExpert;
      lds().ids[thread_index()] = id;
      lds_barrier();
      TW_UNROLL_BY(4)
      for (u32 place = 0; place < smaller<u32>(last - first, Threads); place += 4) {
        const auto ids = load_aligned<Array<u32, 4>>(lds().ids + place);
        for_each<4>([&](int i) { look(ids[i], place + i); });
      }
      lds_barrier();
      end(id, pair);
    }
  }

  TW_DEVICE u32 count_below(u32 expert) const {
    u32 count = 0;
    walk_chunk([&](u32 id, u32) { count += id < expert; }, [](u32, u32) {});
    return count;
  }

  // Four pairs at a time, so that their loads overlap.
  TW_DEVICE Array<f32, 8> weighted_sum(u32 token, u32 column) const {
    const auto weights = strided(args_.expert_weights, args_.expert_weights_strides);
    Array<f32, 8> sums{};
    TW_NO_UNROLL
    for (u32 first = 0; first < top_k_; first += 4) {
      bool counts[4];
      u32 slots[4];
      f32 factors[4];
      Array<T, 8> values[4];
      for_each<4>([&](int i) {
        const u32 choice = smaller(first + i, top_k_ - 1);
        counts[i] = (id_of(token, choice) < experts_) & (first + i < top_k_);
        slots[i] = *in_global<4>(workspace_.slot_of_pair + token * top_k_ + choice);
        factors[i] = *in_global<4>(weights.at(token, choice));
      });
      for_each<4>([&](int i) {
        const T* from = workspace_.outputs.at(counts[i] ? slots[i] : 0, column);
        values[i] = bit_cast<Array<T, 8>>(load_or_zero<16>(from, counts[i]));
      });
      for_each<4>([&](int i) {
        const f32 factor = counts[i] ? factors[i] : 0;
        for_each<8>([&](int c) { sums[c] += factor * widen(values[i][c]); });
      });
    }
    return sums;
  }

  const Args& args_;
  const LayerWorkspace<T> workspace_;
  const u32 experts_, top_k_;
};

}  // namespace tw::grouped

#endif

// The pipelines: how copies, barriers and multiplications take turns along K.
#ifndef TILEWRIGHT_DEVICE_MAIN_LOOP_HPP
#define TILEWRIGHT_DEVICE_MAIN_LOOP_HPP

#include "tilewright/device/convert.hpp"

namespace tw {

enum class Pipeline { single, prefetch, async, pingpong };

// The K tiles that one block multiplies: at least one, of which only the last may be ragged.
struct KRange {
  u32 first;
  u32 count;
  u32 last_depth;
};

// Both operands' copies, in the order that every pipeline uses. Turn 0 takes the last tile, so that
// no later turn has to mask K. Turns past the end load zeros, so that no loop has a tail.
template <class CopyA, class CopyB, int Depth>
struct Feed {
  static constexpr u32 kOffsetB = CopyA::Tile::kBytes;
  static constexpr u32 kStageBytes = kOffsetB + CopyB::Tile::kBytes;
  static constexpr int kWrites = CopyA::kWrites + CopyB::kWrites;

  CopyA a;
  CopyB b;
  KRange range;

  template <bool MayBeFirst>
  TW_DEVICE u32 tile(u32 turn) const {
    return range.first + (MayBeFirst && turn == 0 ? range.count : turn) - 1;
  }

  template <bool MayBeFirst>
  TW_DEVICE u32 depth(u32 turn) const {
    return MayBeFirst && turn == 0 ? range.last_depth : turn < range.count ? Depth : 0;
  }

  template <bool MayBeFirst>
  TW_DEVICE void fetch(u32 turn) {
    a.template fetch<MayBeFirst>(tile<MayBeFirst>(turn), depth<MayBeFirst>(turn));
    b.template fetch<MayBeFirst>(tile<MayBeFirst>(turn), depth<MayBeFirst>(turn));
  }

  TW_DEVICE void deposit(char* stage) const {
    a.deposit(stage);
    b.deposit(stage + kOffsetB);
  }

  template <bool MayBeFirst>
  TW_DEVICE void copy_async(u32 turn, char* stage) {
    a.template copy_async<MayBeFirst>(tile<MayBeFirst>(turn), depth<MayBeFirst>(turn), stage);
    b.template copy_async<MayBeFirst>(tile<MayBeFirst>(turn), depth<MayBeFirst>(turn),
                                      stage + kOffsetB);
  }
};

// Each pipeline ends behind a barrier, with LDS free for the epilogue.

// One buffer, nothing in flight during the multiplication: the fewest registers.
template <class Feed, class Wave>
TW_DEVICE void run_single(Feed& feed, Wave& wave, char* lds) {
  TW_NO_UNROLL
  for (u32 turn = 0; turn < feed.range.count; ++turn) {
    feed.template fetch<true>(turn);
    feed.deposit(lds);
    lds_barrier();  // the tile is whole
    wave.accumulate(lds, lds + Feed::kOffsetB);
    lds_barrier();  // the tile has been read
  }
}

// The next tile travels to registers during the multiplication. A second buffer saves a barrier.
template <int Stages, class Feed, class Wave>
TW_DEVICE void run_prefetch(Feed& feed, Wave& wave, char* lds) {
  feed.template fetch<true>(0);
  feed.deposit(lds);
  lds_barrier();
  u32 stage = 0;
  TW_NO_UNROLL
  for (u32 turn = 1; turn <= feed.range.count; ++turn) {
    feed.template fetch<false>(turn);
    schedule_barrier();  // or the loads sink to their first use
    [[maybe_unused]] typename Wave::Fragments last;
    if constexpr (Wave::kReadsAhead) {
      last = wave.accumulate_all_but_last(lds + stage, lds + stage + Feed::kOffsetB);
    } else {
      wave.accumulate(lds + stage, lds + stage + Feed::kOffsetB);
    }
    if constexpr (Stages == 1) {
      lds_barrier();
    } else {
      stage ^= Feed::kStageBytes;
    }
    feed.deposit(lds + stage);
#if TW_CDNA
    if constexpr (Wave::kReadsAhead) {
      // The last step keeps the matrix unit busy while the next tile is written.
      wave.multiply(last);
      interleave_lds_writes<smaller(Feed::kWrites, Wave::kIssuesPerStep),
                            larger(Wave::kIssuesPerStep / Feed::kWrites, 1)>();
      schedule_barrier();
    }
#endif
    lds_barrier();
  }
}

// Eight waves, two on each SIMD, one barrier out of step: while one of the two moves data, the
// other has the matrix unit to itself.
template <class Feed, class Wave>
TW_DEVICE void run_pingpong(Feed& feed, Wave& wave, char* lds) {
  const bool trails = wave_index() >= 4;
  feed.template fetch<true>(0);
  feed.deposit(lds);
  feed.template fetch<false>(1);
  lds_barrier();
  if (trails) lds_barrier();
  u32 stage = 0;
  TW_NO_UNROLL
  for (u32 turn = 0; turn < feed.range.count; ++turn) {
    typename Wave::Fragments fragments[Wave::kSteps];
    TW_UNROLL
    for (int step = 0; step < Wave::kSteps; ++step) {
      fragments[step] = wave.read(lds + stage, lds + stage + Feed::kOffsetB, step);
    }
    stage ^= Feed::kStageBytes;
    feed.deposit(lds + stage);
    feed.template fetch<false>(turn + 2);
    schedule_barrier();
    lds_barrier();
    schedule_barrier();

    set_wave_priority<1>();
    TW_UNROLL
    for (int step = 0; step < Wave::kSteps; ++step) wave.multiply(fragments[step]);
    set_wave_priority<0>();
    schedule_barrier();
    lds_barrier();
    schedule_barrier();
  }
  if (!trails) lds_barrier();
}

#if defined(TW_NVIDIA)
// A ring of buffers that cp.async fills, Stages - 1 tiles ahead. Fragments are read one step ahead
// of their use, across tiles too.
template <int Stages, class Feed, class Wave>
TW_DEVICE void run_async(Feed& feed, Wave& wave, char* lds) {
  feed.template copy_async<true>(0, lds);
  commit_async_copies();
  TW_NO_UNROLL
  for (u32 turn = 1; turn < Stages - 1; ++turn) {
    feed.template copy_async<false>(turn, lds + turn * Feed::kStageBytes);
    commit_async_copies();
  }
  await_async_copies<Stages - 2>();
  lds_barrier();

  u32 reading = 0, filling = (Stages - 1) * Feed::kStageBytes;
  auto next = wave.read(lds, lds + Feed::kOffsetB, 0);
  TW_NO_UNROLL
  for (u32 turn = 0; turn < feed.range.count; ++turn) {
    feed.template copy_async<false>(turn + Stages - 1, lds + filling);
    commit_async_copies();
    TW_UNROLL
    for (int step = 1; step <= Wave::kSteps; ++step) {
      const auto current = next;
      if (step == Wave::kSteps) {
        await_async_copies<Stages - 2>();
        lds_barrier();
        filling = reading;
        reading = reading == (Stages - 1) * Feed::kStageBytes ? 0 : reading + Feed::kStageBytes;
      }
      next = wave.read(lds + reading, lds + reading + Feed::kOffsetB, step % Wave::kSteps);
      wave.multiply(current);
    }
  }
  await_async_copies<0>();
  lds_barrier();
}
#endif

template <Pipeline Kind, int Stages, class Feed, class Wave>
TW_DEVICE void run_main_loop(Feed& feed, Wave& wave, char* lds) {
  if constexpr (Kind == Pipeline::single) run_single(feed, wave, lds);
  if constexpr (Kind == Pipeline::prefetch) run_prefetch<Stages>(feed, wave, lds);
  if constexpr (Kind == Pipeline::pingpong) run_pingpong(feed, wave, lds);
#if defined(TW_NVIDIA)
  if constexpr (Kind == Pipeline::async) run_async<Stages>(feed, wave, lds);
#else
  static_assert(Kind != Pipeline::async);
#endif
}

}  // namespace tw

#endif

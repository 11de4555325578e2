// wgmma for operands that TMA cannot describe: every thread gathers with cp.async, and each
// warpgroup multiplies 64 rows in the background while it does.
#ifndef TILEWRIGHT_DEVICE_WARPGROUP_CORE_HPP
#define TILEWRIGHT_DEVICE_WARPGROUP_CORE_HPP

#include "tilewright/device/fuse.hpp"
#include "tilewright/device/hopper.hpp"
#include "tilewright/device/wgmma.hpp"

#if defined(TW_NVIDIA)

namespace tw {

// A copy of 16-bit elements into the layout of wgmma_operand. CopyShape explains the names.
template <int Rows, bool KMajor, int Vector, int Threads>
struct WarpgroupShape {
  struct Tile {
    static constexpr bool kKMajor = KMajor;
    static constexpr u32 kBytes = Rows * 128;
  };

  static constexpr bool kKMajor = KMajor, kTransposes = false;
  static constexpr int kDepth = 64, kVector = Vector, kVectorBytes = 2 * Vector,
                       kWriteBytes = kVectorBytes;
  static constexpr u32 kThreadsAcross = 64 / Vector, kLines = KMajor ? Rows : 64;
  static constexpr u32 kRun = 1, kWritesPerPass = 1, kColumnStep = 64;
  static constexpr u32 kLineStep = Threads / kThreadsAcross;
  static constexpr u32 kPassesDown = ceil_div(kLines, kLineStep);
  static constexpr u32 kPassesAcross = KMajor ? 1 : Rows / 64;
  static_assert(kLineStep % 8 == 0);

  static TW_DEVICE u32 line_of(u32 thread) { return thread / kThreadsAcross; }
  static TW_DEVICE u32 column_of(u32 thread) { return thread % kThreadsAcross * Vector; }

  static TW_DEVICE bool takes_part(u32 thread, u32 down) {
    return (down + 1) * kLineStep <= kLines || line_of(thread) + down * kLineStep < kLines;
  }

  static TW_DEVICE u32 lds_offset(u32 thread, u32 down, u32 across, u32) {
    const u32 line = line_of(thread);
    return (across * 64 + down * kLineStep + line) * 128 + (column_of(thread) * 2 ^ line % 8 * 16);
  }
};

// One warp's 16 rows of its warpgroup's sums.
template <class T, int Columns, class TileA, class TileB>
class WarpgroupTile {
 public:
  using Sum = f32;
  static constexpr int kRows = 16, kColumns = Columns, kSliceRows = 16;
  const u32 row, column;

  TW_DEVICE WarpgroupTile(u32 first_row, u32 first_column) : row(first_row), column(first_column) {}

  TW_DEVICE void start(const char* a, const char* b) {
    const u64 left = wgmma_operand<TileA::kKMajor>(lds_address(a) + row / 64 * 64 * 128);
    const u64 right = wgmma_operand<TileB::kKMajor>(lds_address(b));
    wgmma_begin();
    for_each<4>([&](int step) {
      wgmma<T, Columns, TileA::kKMajor, TileB::kKMajor>(
          sums_, left + step * (TileA::kKMajor ? 2 : 128),
          right + step * (TileB::kKMajor ? 2 : 128), true);
    });
    wgmma_commit();
  }

  TW_DEVICE void finish() {
    wgmma_await<0>();
    pin(sums_);
  }

  template <int Pitch>
  TW_DEVICE void spill_slice(int, Sum* staging) const {
    Sum* corner = staging + lane_index() / 4 * Pitch + lane_index() % 4 * 2;
    for_each<Columns / 4>([&](int pair) {
      store_aligned(corner + pair % 2 * 8 * Pitch + pair / 2 * 8,
                    Array<Sum, 2>{{sums_[2 * pair], sums_[2 * pair + 1]}});
    });
  }

 private:
  Array<Sum, Columns / 2> sums_{};
};

template <class T, int TileM, int TileN, int Stages>
struct WarpgroupCore {
  static constexpr int kTileM = TileM, kTileN = TileN, kTileK = 64, kStages = Stages;
  static constexpr int kWaves = TileM / 16;

  template <int Rows, bool KMajor, int Vector>
  using Shape = WarpgroupShape<Rows, KMajor, Vector, kWaves * kWaveSize>;
  template <class TileA, class TileB>
  using Wave = WarpgroupTile<T, TileN, TileA, TileB>;

  static TW_DEVICE u32 first_row(u32 wave) { return wave * 16; }
  static TW_DEVICE u32 first_column(u32) { return 0; }

  // A stage is refilled once every warpgroup has finished with it. With four or more, one
  // multiplication stays queued across the barrier; with fewer, another block fills the gap.
  template <class Feeder, class Sums>
  static TW_DEVICE void run(Feeder& feed, Sums& wave, char* lds) {
    constexpr int kQueued = Stages >= 4, kAhead = Stages - 1 - kQueued;
    const auto next = [](u32 stage) {
      return stage == (Stages - 1) * Feeder::kStageBytes ? 0 : stage + Feeder::kStageBytes;
    };
    u32 reading = 0, filling = 0;
    const auto fill = [&](u32 turn) {
      feed.template copy_async<true>(turn, lds + filling);
      commit_async_copies();
      filling = next(filling);
    };
    TW_NO_UNROLL
    for (u32 turn = 0; turn < kAhead; ++turn) fill(turn);
    TW_NO_UNROLL
    for (u32 turn = 0; turn < feed.range.count; ++turn, reading = next(reading)) {
      await_async_copies<kAhead - 1>();
      publish_lds_writes();
      wgmma_await<kQueued>();
      lds_barrier();
      wave.start(lds + reading, lds + reading + Feeder::kOffsetB);
      if (turn + kAhead < feed.range.count) {
        fill(turn + kAhead);
      } else {
        commit_async_copies();
      }
    }
    wave.finish();
    await_async_copies<0>();
    lds_barrier();
  }
};

}  // namespace tw

#endif
#endif

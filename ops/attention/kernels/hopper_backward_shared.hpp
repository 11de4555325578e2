// What the warps of a block of the Hopper backward kernel share: its LDS, and the rings that order
// its use.
#ifndef TILEWRIGHT_ATTENTION_HOPPER_BACKWARD_SHARED_HPP
#define TILEWRIGHT_ATTENTION_HOPPER_BACKWARD_SHARED_HPP

#include "attention/kernels/backward_workspace.hpp"

#if defined(TW_NVIDIA)

namespace tw::attention {

// What a tile sums. dk and dv go apart where they do not fit in registers together.
enum class Pass { dq, dk_and_dv, dk, dv, none };

template <class Config>
struct HopperBackwardShared {
  using Atom = WarpgroupAtom<typename Config::Element>;
  static constexpr int kTile = 128, kStep = Config::kStep, kConsumerWaves = 8;
  using Walk = ColumnWalk<kStep, Atom::kRows>;

  // Rows of q and do, or of k and v.
  template <int Lines>
  struct Pair {
    LdsTile<Atom, Lines, Config::kLdsDimQk> qk;
    LdsTile<Atom, Lines, Config::kLdsDimV> values;
  };
  // Of a stage's queries. The log-sum-exp is to the base 2.
  struct alignas(16) Statistics {
    f32 lse[kStep], delta[kStep];
  };
  struct Work {
    Pass pass;
    int split;
    BackwardTile tile;
    Walk walk;
  };

  using WorkRing = MbarrierRing<Work, 3>;
  using RowRing = MbarrierRing<Pair<kTile>, Config::kRowStages>;
  using ColumnRing = MbarrierRing<Pair<kStep>, Config::kStages>;

  Pair<kTile> rows[Config::kRowStages];
  Pair<kStep> columns[Config::kStages];
  // One warpgroup may write a step's ds while the other still reads the last one.
  Choose<Config::kAtomic, LdsTile<Atom, kStep, kTile, Major::mn>, char> ds[2];
  Statistics statistics[Config::kStages];
  Work works[3];
  alignas(16) char work_barriers[WorkRing::kBarrierBytes];
  char row_barriers[RowRing::kBarrierBytes];
  char column_barriers[ColumnRing::kBarrierBytes];
  u64 drawing_barrier;

  TW_DEVICE WorkRing work_ring() { return {works, work_barriers}; }
  TW_DEVICE RowRing row_ring() { return {rows, row_barriers}; }
  TW_DEVICE ColumnRing column_ring() { return {columns, column_barriers}; }
  TW_DEVICE Statistics& statistics_of(const ColumnRing& ring) { return statistics[ring.stage()]; }
  TW_DEVICE PhaseBarrier drawing() { return {lds_address(&drawing_barrier)}; }

  TW_DEVICE void initialize() {
    drawing().initialize(1);
    work_ring().initialize(kConsumerWaves + 1);  // and the loader of columns
    row_ring().initialize(kConsumerWaves);
    column_ring().initialize(kConsumerWaves);
  }
};

}  // namespace tw::attention

#endif
#endif

// A loop over K steps whose loads run ahead of their use, for any tiles on any target.
#ifndef TILEWRIGHT_DEVICE_PIPELINE_PIPELINED_HPP
#define TILEWRIGHT_DEVICE_PIPELINE_PIPELINED_HPP

#include "tilewright/device/pipeline/stage_ring.hpp"
#include "tilewright/device/tile/load_store.hpp"

namespace tw {

// fill(stage, step) returns what start_load does, and use(stage, step) reads the stage once that is
// whole. It ends behind a barrier, with the stages free.
template <class Stage, int Stages, class Fill, class Use>
TW_DEVICE void pipelined(Stage (&stages)[Stages], u32 steps, Fill fill, Use use) {
  static_assert(Stages >= 2, "one stage is filled while another is used");
  using Pending = decltype(fill(stages[0], 0u));
  StageRing<Stage, Stages> filling(stages), reading(stages);
  TW_NO_UNROLL
  for (u32 step = 0; step < Stages - 1; ++step, filling.advance()) {
    if (step < steps) fill(*filling, step).deposit();
    commit_async_copies();
  }
  TW_NO_UNROLL
  for (u32 step = 0; step < steps; ++step, filling.advance(), reading.advance()) {
    await_loads<Stages - 2, Pending::kForWarpgroup>();
    lds_barrier();  // this step's stage is whole, and the last step's has been read
    const bool fills = step + Stages - 1 < steps;
    Pending pending;
    if (fills) pending = fill(*filling, step + Stages - 1);
    commit_async_copies();
    schedule_barrier();  // or the loads sink to their first use
    use(static_cast<const Stage&>(*reading), step);
    if (fills) pending.deposit();
  }
  lds_barrier();
}

}  // namespace tw

#endif

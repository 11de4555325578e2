// What the warps of a block of the Hopper kernel share: its LDS, and the rings that order its use.
#ifndef TILEWRIGHT_ATTENTION_HOPPER_SHARED_HPP
#define TILEWRIGHT_ATTENTION_HOPPER_SHARED_HPP

#include "attention/kernels/query_tiles.hpp"
#include "tilewright/device/tiles.hpp"

#if defined(TW_NVIDIA)

namespace tw::attention {

// A tile of queries, as the scheduler hands it to the other warps. One with no steps is the last.
template <class T>
struct Work {
  QueryTile tile;
  int first_key, steps;
  T* o;
  float* lse;
  float sink;
};

template <class Config>
struct HopperShared {
  using T = typename Config::Element;
  using Atom = WarpgroupAtom<T>;
  using QueryLds = LdsTile<Atom, 64 * Config::kConsumers, Config::kLdsDimQk>;
  using KeyLds = LdsTile<Atom, Config::kKeys, Config::kLdsDimQk>;
  using ValueLds = LdsTile<Atom, Config::kLdsDimV, Config::kKeys, Major::mn>;
  using Patch = LdsTile<Atom, 16, 64>;  // of a wave's output

  static constexpr int kConsumerWaves = 4 * Config::kConsumers, kWorks = 4;
  using WorkRing = MbarrierRing<Work<T>, kWorks>;
  using QueryRing = MbarrierRing<QueryLds, Config::kQueryStages>;
  using KeyRing = MbarrierRing<KeyLds, Config::kStages>;
  using ValueRing = MbarrierRing<ValueLds, Config::kStages>;

  QueryLds q[Config::kQueryStages];
  KeyLds k[Config::kStages];
  ValueLds v[Config::kStages];
  Patch patches[kConsumerWaves];
  Work<T> works[kWorks];
  alignas(16) char work_barriers[WorkRing::kBarrierBytes];
  char query_barriers[QueryRing::kBarrierBytes];
  char key_barriers[KeyRing::kBarrierBytes];
  char value_barriers[ValueRing::kBarrierBytes];
  u64 overhang_barrier;

  TW_DEVICE WorkRing work_ring() { return {works, work_barriers}; }
  TW_DEVICE QueryRing query_ring() { return {q, query_barriers}; }
  TW_DEVICE KeyRing key_ring() { return {k, key_barriers}; }
  TW_DEVICE ValueRing value_ring() { return {v, value_barriers}; }
  TW_DEVICE PhaseBarrier overhang() { return {lds_address(&overhang_barrier)}; }

  TW_DEVICE void initialize() {
    overhang().initialize(1);
    work_ring().initialize(kConsumerWaves + 2);  // and the loaders of queries and of values
    query_ring().initialize(kConsumerWaves);
    key_ring().initialize(kConsumerWaves);
    value_ring().initialize(kConsumerWaves);
  }
};

}  // namespace tw::attention

#endif
#endif

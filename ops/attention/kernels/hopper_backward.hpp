// Attention's gradients on sm_90a. Blocks stay resident, and in each, producer warps fill rings of
// stages by TMA for two consumer warpgroups. With atomics the design is that of FlashAttention-3
// (Shah et al., 2024). Without, tiles of queries follow those of keys, and sum dq on their own.
#ifndef TILEWRIGHT_ATTENTION_HOPPER_BACKWARD_HPP
#define TILEWRIGHT_ATTENTION_HOPPER_BACKWARD_HPP

#include "attention/kernels/hopper_backward_consumer.hpp"
#include "attention/kernels/hopper_backward_producer.hpp"

#if defined(TW_NVIDIA)

namespace tw::attention {

template <class Config, class Args>
TW_DEVICE void hopper_backward(const Args& args) {
  using Shared = HopperBackwardShared<Config>;
  Shared& shared = lds_as<Shared, Config::kLdsBytes>();
  const u32 wave = wave_index();
  if (thread_index() == 0) shared.initialize();
  release_next_kernel();
  block_barrier();

  if (wave >= Shared::kConsumerWaves) {
    shrink_registers<24>();
    HopperBackwardProducer<Config, Args>::run(args, shared, wave - Shared::kConsumerWaves);
  } else {
    grow_registers<240>();
    if (args.softcap == 0 && args.scale >= 0) {
      HopperBackwardConsumer<Config, Args, true>(args, shared, wave).run();
    } else {
      HopperBackwardConsumer<Config, Args, false>(args, shared, wave).run();
    }
  }
}

}  // namespace tw::attention

#endif
#endif

// Attention on sm_90a, after the design of FlashAttention-3 (Shah et al., 2024). Blocks stay
// resident. In each, producer warps fill rings of stages by TMA for the consumer warpgroups.
#ifndef TILEWRIGHT_ATTENTION_HOPPER_FORWARD_HPP
#define TILEWRIGHT_ATTENTION_HOPPER_FORWARD_HPP

#include "attention/kernels/hopper_consumer.hpp"
#include "attention/kernels/hopper_producer.hpp"

#if defined(TW_NVIDIA)

namespace tw::attention {

template <class Config, class Args>
TW_DEVICE void hopper_forward(const Args& args) {
  using Shared = HopperShared<Config>;
  Shared& shared = lds_as<Shared, Config::kLdsBytes>();
  const u32 wave = wave_index();
  if (thread_index() == 0) shared.initialize();
  release_next_kernel();
  block_barrier();

  if (wave >= Shared::kConsumerWaves) {
    shrink_registers<Config::kProducerRegisters>();
    HopperProducer<Config, Args>::run(args, shared, wave - Shared::kConsumerWaves);
  } else {
    grow_registers<Config::kConsumerRegisters>();
    HopperConsumer<Config, Args>(args, shared, wave).run();
  }
}

}  // namespace tw::attention

#endif
#endif

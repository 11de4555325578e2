// The vendor layer for sm_90a's boxes of a matrix, and for small copies that arrive with one.
#ifndef TILEWRIGHT_DEVICE_ARCH_MATRIX_BOX_HPP
#define TILEWRIGHT_DEVICE_ARCH_MATRIX_BOX_HPP

#include "tilewright/device/arch/hopper.hpp"

#if defined(TW_NVIDIA)

namespace tw {

// load_box and store_box, for a tensor of two axes.
TW_DEVICE void load_matrix_box(u32 lds, const TensorMap& map, PhaseBarrier done, u32 column,
                               u32 line) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4}], [%2];" ::"r"(lds),
      "l"(&map), "r"(done.address), "r"(column), "r"(line)
      : "memory");
}

TW_DEVICE void store_matrix_box(u32 lds, const TensorMap& map, u32 column, u32 line) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {%2, %3}], [%0];\n"
      "cp.async.bulk.commit_group;" ::"r"(lds),
      "l"(&map), "r"(column), "r"(line)
      : "memory");
}

// Keeps the barrier's phase from ending before this thread's cp.async copies so far have landed.
TW_DEVICE void hold_for_copies(PhaseBarrier barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier.address) : "memory");
}

}  // namespace tw

#endif
#endif

// The vendor layer for warpgroups that load, store and find their work by themselves, on sm_90a.
#ifndef TILEWRIGHT_DEVICE_ARCH_WARPGROUP_HPP
#define TILEWRIGHT_DEVICE_ARCH_WARPGROUP_HPP

#include "tilewright/device/arch/hopper.hpp"

#if defined(TW_NVIDIA)

namespace tw {

// 16 bytes into LDS by cp.async, of which the first `present` are read and the others are zeros.
// With a branch in place of the predicate, a run of these takes several times as long.
TW_DEVICE void copy_async_if(bool copies, u32 lds, const void* source, u32 present) {
  asm volatile(
      "{ .reg .pred copies;\n setp.ne.b32 copies, %3, 0;\n"
      "  @copies cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2; }" ::"r"(lds),
      "l"(source), "r"(present), "r"(u32{copies})
      : "memory");
}

// One arrival, once all this thread's cp.async copies so far have landed.
TW_DEVICE void arrive_after_copies(PhaseBarrier barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier.address)
               : "memory");
}

// store_squares, with each square transposed.
TW_DEVICE void store_transposed_squares(u32 lds, const Array<u32, 4>& squares) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(lds),
               "r"(squares[0]), "r"(squares[1]), "r"(squares[2]), "r"(squares[3])
               : "memory");
}

// Between blocks: whoever loads the stored value also sees what was written before it.
TW_DEVICE void store_releasing(u64* address, u64 value) {
  asm volatile("st.release.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

TW_DEVICE u64 load_acquiring(const u64* address) {
  u64 value;
  asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

}  // namespace tw

#endif
#endif

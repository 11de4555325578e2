// Each turn's first barrier must wait for what the turn before it wrote.
#include "tilewright/device/write.hpp"

using namespace tw;

// A barrier that leaves the wait to its fences.
TW_DEVICE void fenced_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

template <class Barrier>
TW_DEVICE void exchange(float* memory, float* out, int turns, Barrier barrier) {
  float sum = 0;
  TW_NO_UNROLL
  for (int i = 0; i < turns; ++i) {
    barrier();
    if (i) sum += memory[255 - thread_index()];
    barrier();
    memory[thread_index()] = sum + i;
  }
  out[thread_index()] = sum;
}

#define TW_LOOPS(barrier)                                                                 \
  TW_KERNEL(256, 1) barrier##_on_lds(float* out, int turns) {                             \
    exchange(reinterpret_cast<float*>(block_lds<1024>()), out, turns, [] { barrier(); }); \
  }                                                                                       \
  TW_KERNEL(256, 1) barrier##_on_global(float* memory, float* out, int turns) {           \
    exchange(memory, out, turns, [] { barrier(); });                                      \
  }

TW_LOOPS(block_barrier)
TW_LOOPS(lds_barrier)
TW_LOOPS(fenced_barrier)

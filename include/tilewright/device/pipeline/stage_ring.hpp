// A place in a ring of Stages buffers in LDS. The block's barriers say when each may be used.
#ifndef TILEWRIGHT_DEVICE_PIPELINE_STAGE_RING_HPP
#define TILEWRIGHT_DEVICE_PIPELINE_STAGE_RING_HPP

#include "tilewright/device/platform.hpp"

namespace tw {

template <class Stage, int Stages>
class StageRing {
  static constexpr u32 kBytes = sizeof(Stage);

 public:
  TW_DEVICE explicit StageRing(void* lds, u32 stage = 0)
      : lds_(static_cast<char*>(lds)), offset_(stage * kBytes) {}

  TW_DEVICE Stage& operator*() const { return *reinterpret_cast<Stage*>(lds_ + offset_); }
  TW_DEVICE Stage* operator->() const { return &**this; }

  TW_DEVICE void advance() {
    if constexpr (Stages == 2) offset_ ^= kBytes;
    if constexpr (Stages > 2) offset_ = offset_ == (Stages - 1) * kBytes ? 0 : offset_ + kBytes;
  }

 private:
  char* lds_;
  u32 offset_;
};

}  // namespace tw

#endif

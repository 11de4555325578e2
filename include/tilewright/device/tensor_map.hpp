// TMA's description of a tensor, which the host encodes.
#ifndef TILEWRIGHT_DEVICE_TENSOR_MAP_HPP
#define TILEWRIGHT_DEVICE_TENSOR_MAP_HPP

#include "tilewright/device/platform.hpp"

namespace tw {

// A CUtensorMap. Its coordinates start with the fastest axis. A box is 128 bytes wide, and lands in
// LDS with the 128-byte swizzle.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

}  // namespace tw

#endif

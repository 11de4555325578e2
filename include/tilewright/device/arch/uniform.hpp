// The vendor layer for values that all the lanes of a wave agree on.
#ifndef TILEWRIGHT_DEVICE_ARCH_UNIFORM_HPP
#define TILEWRIGHT_DEVICE_ARCH_UNIFORM_HPP

#include "tilewright/device/types.hpp"

namespace tw {

// The first lane's value, which the compiler may then keep in scalar registers.
template <class T>
TW_DEVICE T uniform(const T& value) {
#if defined(TW_AMD)
  return map_words(value, [](u32 word) { return __builtin_amdgcn_readfirstlane(word); });
#else
  return map_words(value, [](u32 word) { return __shfl_sync(~0u, word, 0); });
#endif
}

}  // namespace tw

#endif

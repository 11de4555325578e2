// Run-time compilation from C++17, with no Python and no include path. Link -ldl on an old glibc.
#ifndef TILEWRIGHT_RTC_HPP
#define TILEWRIGHT_RTC_HPP

#include "tilewright/rtc/cache.hpp"
#include "tilewright/rtc/host_compiler.hpp"
#include "tilewright/rtc/kernel.hpp"
#include "tilewright/rtc/vendor_compilers.hpp"

namespace tw::rtc {

// The first call for a backend settles its compiler. `fallbacks` are further prefixes to search for
// NVRTC, or the host's compiler where CXX names none.
inline const Compiler& compiler_for(tw_backend backend,
                                    const std::vector<std::string>& fallbacks = {}) {
  if (backend == TW_HIP) {
    static const Hiprtc hiprtc;
    return hiprtc;
  }
  if (backend == TW_CUDA) {
    static const Nvrtc nvrtc(fallbacks);
    return nvrtc;
  }
  static const HostCompiler host(fallbacks.empty() ? "c++" : fallbacks[0]);
  return host;
}

inline std::string compile(const Program& program, const Cache& cache, const Compiler& compiler) {
  return cache.get(cache_key(program, compiler.version()),
                   [&] { return compiler.compile(program); });
}

// The code object, from the cache if it is there.
inline std::string compile(const Program& program, const Cache& cache = Cache()) {
  return compile(program, cache, compiler_for(program.backend));
}

}  // namespace tw::rtc

#endif

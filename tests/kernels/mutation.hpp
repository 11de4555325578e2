// Faults for a copy of the device headers. The variable MUTATION picks one at run time, so a single
// build serves them all.
#pragma once

extern "C" char* getenv(const char*) noexcept;

inline bool mutated(const char* name) {
  const char* chosen = getenv("MUTATION");
  return chosen && __builtin_strcmp(chosen, name) == 0;
}

// As if each of the eight steps of an RDNA3 instruction lost a unit in the last place.
template <class Sums>
void drift(Sums& sums) {
  for (unsigned i = 0; i < sizeof(sums) / sizeof(sums[0]); ++i) {
    sums[i] -= 0x1p-20f * (sums[i] ? __builtin_fabsf(sums[i]) : 1);
  }
}

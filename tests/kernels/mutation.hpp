// Faults for a copy of the device headers. The variable MUTATION picks one at run time, so a single
// build serves them all.
#pragma once

extern "C" char* getenv(const char*) noexcept;

inline bool mutated(const char* name) {
  const char* chosen = getenv("MUTATION");
  return chosen && __builtin_strcmp(chosen, name) == 0;
}

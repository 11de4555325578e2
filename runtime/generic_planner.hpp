// The planner of the ops that declare their `arguments`.
#pragma once

#include <cstddef>

#include "planner.hpp"

namespace tw::host {

// What the problem structs of a library's header have in common. They end after their own words.
struct DeclaredProblem {
  tw_problem problem;
  uint64_t key;
  Word words[TW_MAX_WORDS];
};

inline uint64_t key_of(const tw_problem& problem) {
  uint64_t key;
  std::memcpy(&key, reinterpret_cast<const char*>(&problem) + offsetof(DeclaredProblem, key), 8);
  return key;
}

const Declaration& declaration_of(const tw_problem& problem);

// Writes the lengths of the tensor of this name, and returns its rank.
int32_t declared_shape(const tw_problem& problem, const char* name, int64_t* lengths);

void validate_declared(const tw_problem& problem);
Line describe_declared(const tw_problem& problem);
std::vector<Input> declared_inputs(const tw_problem& problem);

// Fails on null or overlapping buffers. Gives no region if there is nothing to write.
Regions checked_buffers(const tw_problem& problem, Region workspace);

// For an op folder's planner.cpp, which then has only to assess and to launch.
constexpr Planner declared_planner(decltype(Planner::assess) assess,
                                   decltype(Planner::enqueue) enqueue) {
  return {nullptr, 0,      validate_declared, nullptr, nullptr, describe_declared, declared_inputs,
          assess,  enqueue};
}

extern const Planner kGenericPlanner;

}  // namespace tw::host

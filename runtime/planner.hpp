// A planner turns one op's problems into a workspace size and launches.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "backend.hpp"
#include "error.hpp"

namespace tw::host {

struct Verdict {
  const Requirement* refusal = nullptr;
  size_t workspace_bytes = 0;
  double cost = 0;  // estimated nanoseconds
  int64_t splits = 1;
  size_t partial_bytes = 0;       // of the workspace
  bool separates_splits = false;  // whether no two splits add into the same sums
};

// Whether the caller accepts results that differ from run to run.
inline bool allows_any_order(const tw_problem& problem) {
  return problem.allow_atomics != TW_NO_ATOMICS && problem.allow_atomics != TW_SEPARATE_SPLITS;
}

struct Input {
  size_t pointer_offset;  // in the problem's struct
  Region region;
};

// Every call but `validate` takes a problem that has passed it.
struct Planner {
  const char* op;        // null for the ops of families, which the variant numbers
  size_t problem_bytes;  // 0 where the problem's key decides
  void (*validate)(const tw_problem&);
  // A variant is what an instance fixes besides the types: a layout, or which reduction.
  bool (*has_variant)(const tw_problem&, int variant);
  std::string (*variant_name)(int variant);  // too short to allocate
  Line (*describe)(const tw_problem&);
  std::vector<Input> (*streamed_inputs)(const tw_problem&);
  Verdict (*assess)(const Kernel&, const tw_problem&);
  void (*enqueue)(const Kernel&, const tw_problem&, void* workspace, void* stream);
};

extern const Planner kGemmPlanner;
extern const Planner kReducePlanner;
extern const Planner kConvPlanners[3];
extern const Planner kOwnPlanner;

inline const Planner& planner_of(tw_op op) {
  return op == TW_GEMM     ? kGemmPlanner
         : op == TW_REDUCE ? kReducePlanner
         : op == TW_OWN    ? kOwnPlanner
                           : kConvPlanners[op - TW_CONV_FWD];
}

// The op's planner, once the problem has passed its checks.
const Planner& planner_for(const tw_problem* problem);

// Such as "f16 rcr gemm", for what an instance is for.
std::string signature(const Kernel& instance);

// Its signature and sizes. Tuning files store this text, so it must never change.
Line describe(const Planner& planner, const tw_problem& problem);

// What the problem structs of a library's header have in common. They end after their own words.
struct OwnProblem {
  tw_problem problem;
  uint64_t key;
  Word words[kMaxOwnWords];
};

size_t own_problem_bytes(const tw_problem& problem);

// Writes the lengths of the tensor of this name, and returns its rank.
int32_t own_shape(const tw_problem& problem, const char* name, int64_t* lengths);

union AnyProblem {
  AnyProblem(const Planner& planner, const tw_problem& original) {
    std::memcpy(static_cast<void*>(this), &original,
                planner.problem_bytes ? planner.problem_bytes : own_problem_bytes(original));
  }

  tw_problem problem;
  tw_gemm gemm;
  tw_reduce reduce;
  tw_conv conv;
  OwnProblem own;
};

}  // namespace tw::host

#include "planner.hpp"

#include <cstddef>

#include "error.hpp"
#include "generic_planner.hpp"
#include "tensor.hpp"

namespace tw::host {
namespace {

Line signature(const Planner& planner, const Declaration* declared, int dtype, int out_dtype,
               int variant) {
  Line text;
  text.add("%s ", name_of(static_cast<tw_dtype>(dtype)));
  if (declared) {
    text.add("%s", declared->name);
  } else {
    text.add("%s %s", planner.variant_names[variant], planner.op);
  }
  if (out_dtype != dtype) text.add(" to %s", name_of(static_cast<tw_dtype>(out_dtype)));
  return text;
}

}  // namespace

const Planner& planner_for(const tw_problem* problem) {
  if (!problem) fail(TW_INVALID, "the problem is null");
  if (static_cast<unsigned>(problem->op) > TW_OWN) {
    fail(TW_INVALID, "%d is not a tw_op", problem->op);
  }
  if (problem->splits < 0) fail(TW_INVALID, "splits is negative");
  const Planner& planner =
      *kPlanners[problem->op == TW_OWN ? declaration_of(*problem).planner : problem->op];
  planner.validate(*problem);
  return planner;
}

std::string signature(const Kernel& instance) {
  const Family& family = family_of(instance);
  return signature(*kPlanners[family.op], family.declared, instance.dtype, instance.out_dtype,
                   instance.variant)
      .c_str();
}

Line describe(const Planner& planner, const tw_problem& problem) {
  const Declaration* declared = problem.op == TW_OWN ? &declaration_of(problem) : nullptr;
  int variant = 0;
  while (!declared && !planner.has_variant(problem, variant)) ++variant;
  return signature(planner, declared, problem.dtype, problem.out_dtype, variant)
      .add(" (%s)", planner.describe(problem).c_str());
}

bool has_same_op(const Kernel& instance, const tw_problem& problem) {
  const Family& family = family_of(instance);
  return family.op == problem.op && (!family.declared || family.declared->key == key_of(problem));
}

bool is_for(const Planner& planner, const Kernel& instance, const tw_problem& problem) {
  return has_same_op(instance, problem) && instance.dtype == problem.dtype &&
         instance.out_dtype == problem.out_dtype &&
         (problem.op == TW_OWN || planner.has_variant(problem, instance.variant));
}

AnyProblem::AnyProblem(const Planner& planner, const tw_problem& original) {
  size_t bytes = planner.problem_bytes;
  if (original.op == TW_OWN) {
    bytes = offsetof(DeclaredProblem, words) + declaration_of(original).word_count * sizeof(Word);
  }
  std::memcpy(static_cast<void*>(this), &original, bytes);
}

}  // namespace tw::host

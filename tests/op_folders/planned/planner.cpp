#include "doubling/kernels/arguments.hpp"
#include "generic_planner.hpp"
#include "ops.hpp"
#include "queue.hpp"

namespace tw::host {
namespace {

const DoublingProblem& as_doubling(const tw_problem& problem) {
  return reinterpret_cast<const DoublingProblem&>(problem);
}

Verdict assess_doubling(const Kernel& kernel, const tw_problem& problem) {
  const DoublingFacts facts{as_doubling(problem).length, as_doubling(problem).times};
  return {refusal_of(kernel, &facts), 0, schedule_of<DoublingSchedule>(kernel, &facts).cost};
}

void enqueue_doubling(const Kernel& kernel, const tw_problem& problem, void*, void* stream) {
  const DoublingProblem& doubling = as_doubling(problem);
  const DoublingFacts facts{doubling.length, doubling.times};
  Queue queue(kernel, stream);
  queue.regions = checked_buffers(problem, {});
  for (int64_t launch = 0; launch < facts.launches; ++launch) {
    DoublingArgs args{0, static_cast<const float*>(launch ? doubling.y : doubling.x),
                      static_cast<float*>(doubling.y), facts.elements};
    queue.launch(kernel, schedule_of<DoublingSchedule>(kernel, &facts).blocks, args);
  }
}

}  // namespace

const Planner kDoublingPlanner = declared_planner(assess_doubling, enqueue_doubling);

}  // namespace tw::host

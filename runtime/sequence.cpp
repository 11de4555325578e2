#include "sequence.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>

#include "error.hpp"
#include "queue.hpp"
#include "selection.hpp"
#include "tuning.hpp"

namespace tw::host {
namespace {

const char* pointer_of(const tw_problem& problem, const Input& input) {
  const char* pointer;
  std::memcpy(&pointer, reinterpret_cast<const char*>(&problem) + input.pointer_offset,
              sizeof(pointer));
  return pointer;
}

class DeviceMemory {
 public:
  DeviceMemory(Backend& backend, size_t bytes)
      : data(static_cast<char*>(backend.allocate(bytes))), backend_(backend) {}
  DeviceMemory(const DeviceMemory&) = delete;

  ~DeviceMemory() {
    try {
      backend_.release(data);
    } catch (const Error&) {  // only after an error that is already on its way
    }
  }

  char* const data;

 private:
  Backend& backend_;
};

// Copies of the calls that read copies of their inputs, so that each pass finds a cold cache.
class Rotation {
 public:
  explicit Rotation(Backend& backend) : backend_(backend) {}

  void fill(const tw_call* calls, int32_t count, size_t wanted_bytes, int32_t most_turns) {
    // Twice, since a cache does not always drop its oldest line.
    const size_t cold_bytes = wanted_bytes ? 2 * backend_.last_cache_bytes() : 0;
    wanted_bytes = std::max(wanted_bytes, cold_bytes);
    // A buffer that several calls read is copied once for each turn.
    std::map<const char*, size_t> sizes, places;
    for (const tw_call* call = calls; call != calls + count; ++call) {
      for (const Input& input : planner_for(call->problem).streamed_inputs(*call->problem)) {
        if (!pointer_of(*call->problem, input) && input.region.begin != input.region.end) {
          fail(TW_INVALID, "an input is null");
        }
        size_t& size = sizes[input.region.begin];
        size = std::max<size_t>(size, input.region.end - input.region.begin);
      }
    }
    size_t turn_bytes = 0;
    for (const auto& [begin, size] : sizes) {
      places[begin] = turn_bytes + reinterpret_cast<uintptr_t>(begin) % 256;  // as aligned as it is
      turn_bytes = (places[begin] + size + 255) / 256 * 256;
    }
    const size_t turns = turn_bytes ? (wanted_bytes + turn_bytes - 1) / turn_bytes : 1;
    turns_.assign(std::clamp<size_t>(turns, 1, most_turns), {calls, calls + count});
    if (turns_.size() * turn_bytes < cold_bytes) filler_bytes_ = cold_bytes;
    if (turns_.size() == 1) return;

    memory_.emplace(backend_, (turns_.size() - 1) * turn_bytes);
    problems_.reserve(turns_.size() * count);
    for (size_t turn = 1; turn < turns_.size(); ++turn) {
      char* base = memory_->data + (turn - 1) * turn_bytes;
      for (const auto& [begin, size] : sizes) {
        if (size) backend_.copy(base + places[begin], begin, size);
      }
      for (tw_call& call : turns_[turn]) call.problem = moved(*call.problem, base, places);
    }
  }

  // Where the repeats are too few for their copies to outgrow the cache, each has a copy of its
  // own, and this pushes them all out. It reads, since written lines would be flushed on the clock.
  void evict() {
    if (!filler_bytes_) return;
    const size_t piece = filler_bytes_ / 64;
    char* const sink = filler_.emplace(backend_, piece + filler_bytes_).data;
    for (size_t i = 1; i <= 64; ++i) backend_.copy(sink, sink + i * piece, piece);
  }

  void run(int32_t pass, void* stream) const {
    for (const tw_call& call : turns_[pass % turns_.size()]) run_call(call, stream);
  }

 private:
  const tw_problem* moved(const tw_problem& problem, char* base,
                          std::map<const char*, size_t>& places) {
    const Planner& planner = planner_for(&problem);
    AnyProblem& copy = problems_.emplace_back(problem);
    for (const Input& input : planner.streamed_inputs(problem)) {
      const char* pointer =
          base + places[input.region.begin] + (pointer_of(problem, input) - input.region.begin);
      std::memcpy(reinterpret_cast<char*>(&copy) + input.pointer_offset, &pointer, sizeof(pointer));
    }
    return &copy.problem;
  }

  Backend& backend_;
  std::optional<DeviceMemory> memory_, filler_;
  size_t filler_bytes_ = 0;
  std::vector<std::vector<tw_call>> turns_;
  std::vector<AnyProblem> problems_;
};

}  // namespace

void run_call(const tw_call& call, void* stream) {
  const Kernel& kernel = instance_at(call.instance);
  const Planner& planner = planner_for(call.problem);
  const AnyProblem tuned = with_tuned_splits(planner, kernel, *call.problem);
  const size_t needed = accept(planner, kernel, tuned.problem).workspace_bytes;
  const size_t given = call.workspace ? call.workspace_bytes : 0;
  if (needed > given) {
    fail(TW_INVALID, "%s needs a workspace of %zu bytes, and got %zu", id_of(kernel), needed,
         given);
  }
  if (needed && reinterpret_cast<uintptr_t>(call.workspace) % 16 != 0) {
    fail(TW_INVALID, "the workspace is not aligned to 16 bytes");
  }
  planner.enqueue(kernel, tuned.problem, call.workspace, stream);
}

double run_sequence(const tw_call* calls, int32_t count, const tw_timing& timing, void* stream) {
  if (count < 1 || timing.warmup < 0 || timing.repeats < 1) {
    fail(TW_INVALID, "a sequence needs a call, a repeat, and no negative warm-up");
  }
  if (static_cast<unsigned>(timing.timer) > TW_CPU_TIMER) {
    fail(TW_INVALID, "%d is not a tw_timer", timing.timer);
  }
  Backend& backend = backend_of(instance_at(calls[0].instance));
  for (int32_t i = 0; i < count; ++i) {
    const Kernel& instance = instance_at(calls[i].instance);
    if (&backend_of(instance) != &backend) fail(TW_INVALID, "a sequence stays on one device");
    prepare(instance);
  }
  prepare_tuning();
  Rotation rotation(backend);
  rotation.fill(calls, count, timing.rotation_bytes, timing.repeats);

  for (int32_t pass = 0; pass < timing.warmup; ++pass) rotation.run(pass, stream);
  const Work passes = [&](void* on) {
    for (int32_t pass = 0; pass < timing.repeats; ++pass) rotation.run(timing.warmup + pass, on);
  };
  if (timing.timer == TW_NO_TIMER) {
    passes(stream);
    if (timing.rotation_bytes) backend.synchronize(stream);  // the copies are about to be freed
    return 0;
  }
  rotation.evict();
  const double total = timing.timer == TW_GPU_TIMER ? backend.time_on_device(passes, stream)
                                                    : backend.time_on_host(passes, stream);
  return total / timing.repeats;
}

}  // namespace tw::host

// A call is the helpers that run before the instance, its stages, and the helpers that run after.
#include "generic_planner.hpp"

#include <algorithm>
#include <cstddef>

#include "added.hpp"
#include "declared_tensors.hpp"
#include "epilogue.hpp"
#include "queue.hpp"
#include "tilewright/device/tensor_map.hpp"

namespace tw::host {
namespace {

constexpr int64_t kMostStages = 1024;
constexpr Requirement kNoSplits{"splits", "this op takes no splits"};
constexpr Requirement kStages{"stages", "`launch` must give from 0 to 1024 stages"};
constexpr Requirement kWorkspace{"workspace", "`launch` must give from 0 to 2^52 workspace_bytes"};
constexpr Requirement kGrid{
    "grid",
    "`launch` must give from 0 blocks to under 2^32 threads in all; cap `blocks`, and loop in the "
    "kernel"};
constexpr Requirement kTma{
    "tma",
    "a tensor that TMA reads or writes needs a contiguous last axis, an address and other strides "
    "that are positive multiples of 16 bytes, lengths under 2^31, and a box of up to 256 lines"};

bool suits_tma(const Tensor& tensor, int64_t box_lines) {
  const int last = tensor.rank - 1, grain = 16 / size_of(tensor.dtype);
  bool suits = reinterpret_cast<uintptr_t>(tensor.data) % 16 == 0 &&
               (tensor.strides[last] == 1 || tensor.lengths[last] == 1) && box_lines <= 256;
  for (int d = 0; d <= last; ++d) {
    const int64_t stride = tensor.strides[d];
    suits &= tensor.lengths[d] <= INT32_MAX;
    if (d == last || tensor.lengths[d] == 1) continue;
    suits &= stride > 0 && stride % grain == 0 && stride < int64_t{1} << 36;
  }
  return suits;
}

TensorMapShape shape_for_tma(const Tensor& tensor, uint32_t box_lines) {
  const int bytes = size_of(tensor.dtype);
  TensorMapShape shape{
      const_cast<void*>(tensor.data), tensor.dtype, tensor.rank, {}, {}, 1, box_lines};
  for (int i = 0; i < tensor.rank; ++i) {
    const int d = tensor.rank - 1 - i;
    shape.lengths[i] = tensor.lengths[d];
    if (i) shape.strides[i - 1] = tensor.lengths[d] > 1 ? tensor.strides[d] * bytes : 16;
  }
  return shape;
}

int64_t blocks_of(const GenericSchedule& schedule, Backend& backend) {
  if (schedule.resident_blocks <= 0) return schedule.blocks;
  const int64_t on_each = std::min<int64_t>(schedule.resident_blocks, 64);
  return std::min(schedule.blocks, backend.compute_units() * on_each);
}

EpilogueInputs epilogue_inputs(const tw_problem& problem, const DeclaredTensors& declared) {
  const Tensor& result = declared.tensors[declared.op.tensor_count - 1];
  return {problem, result, {Along::rows, Along::columns}, {0, 1}};
}

class GenericPlan {
 public:
  GenericPlan(const Kernel& instance, const tw_problem& problem)
      : instance_(instance), given_(problem), problem_(problem) {}

  Verdict assess() {
    if (problem_.facts.requested_splits && problem_.op.splits_at < 0) return {&kNoSplits};
    if (const Requirement* refusal = refusal_of(instance_, &problem_.facts)) return {refusal};
    const GenericSchedule first = begin();
    if (first.stages < 0 || first.stages > kMostStages) return {&kStages};
    if (first.workspace_bytes < 0 || first.workspace_bytes > int64_t{1} << 52) return {&kWorkspace};
    Verdict verdict{nullptr, static_cast<size_t>(first.workspace_bytes), first.cost};
    if (problem_.op.splits_at >= 0) verdict.splits = first.values[problem_.op.splits_at];
    for_each_launch(first, [&](const Kernel& kernel, const GenericSchedule& schedule) {
      // The kernel knows nothing of a grid that is launched in pieces.
      if (schedule.blocks < 0 ||
          (schedule.resident_blocks <= 0 && schedule.blocks > UINT32_MAX / kernel.threads))
        verdict = {&kGrid};
      for (int i = 0; i < problem_.op.tensor_count; ++i) {
        if (is_mapped(schedule, i) && !suits_tma(mapped(schedule, i), schedule.box_lines[i])) {
          verdict = {&kTma};
        }
      }
    });
    return verdict;
  }

  void enqueue(void* workspace, void* stream) {
    const Declaration& op = problem_.op;
    const GenericSchedule first = begin();
    const char* scratch = first.workspace_bytes ? static_cast<char*>(workspace) : nullptr;
    const Region scratch_region{scratch, scratch + first.workspace_bytes};
    Regions regions = problem_.checked_regions(scratch_region);
    if (regions.count == 0) return;
    const EpilogueInputs epilogue = epilogue_inputs(given_, problem_);
    epilogue.check_buffers(scratch_region, regions);
    Queue queue(instance_, stream);
    queue.regions = regions;

    // The layout of `Arguments` in arguments.hpp.j2.
    constexpr size_t kMostWords = TW_MAX_WORDS + 3 + TW_MAX_SCHEDULED;
    constexpr size_t kMostBytes = kMostWords * sizeof(Word) + sizeof(EpilogueArgs);
    TensorMap storage[ceil_div(kMostBytes, sizeof(TensorMap)) + TW_MAX_TENSORS + 2];
    Word* const words = reinterpret_cast<Word*>(storage);
    problem_.write_arguments(words);
    Word* const rest = words + op.word_count;
    rest[0].address = scratch;
    for (int i = 0; i < op.scheduled_count; ++i) rest[3 + i].whole = first.values[i];

    for_each_launch(first, [&](const Kernel& kernel, const GenericSchedule& schedule) {
      const int64_t blocks = rest[1].whole = blocks_of(schedule, queue.backend());
      rest[2].whole = problem_.facts.stage;
      size_t bytes = (op.word_count + 3 + op.scheduled_count) * sizeof(Word);
      for (int i = 0; i < op.tensor_count; ++i) {
        if (!(schedule.map_mask >> i & 1)) continue;
        bytes = ceil_div(bytes, alignof(TensorMap)) * alignof(TensorMap);
        char* map = reinterpret_cast<char*>(storage) + bytes;
        bytes += sizeof(TensorMap);
        std::memset(map, 0, sizeof(TensorMap));
        if (!is_mapped(schedule, i)) continue;
        queue.backend().encode_tensor_map(
            map, shape_for_tma(mapped(schedule, i), schedule.box_lines[i]));
      }
      if (family_of(instance_).epilogue && !runs_before(kernel)) {
        const EpilogueArgs inputs = epilogue.arguments({{-1, -1, -1, 0}, 1, -1});
        std::memcpy(reinterpret_cast<char*>(storage) + bytes, &inputs, sizeof(inputs));
        const size_t alignment = schedule.map_mask ? alignof(TensorMap) : sizeof(Word);
        bytes = ceil_div(bytes + sizeof(inputs), alignment) * alignment;
      }
      long long first_block;
      queue.launch(kernel, blocks, storage, bytes, first_block);
    });
  }

 private:
  bool is_mapped(const GenericSchedule& schedule, int tensor) const {
    return schedule.box_lines[tensor] > 0 && !problem_.tensors[tensor].empty();
  }

  bool runs_before(const Kernel& kernel) const {
    for (int role = 0; role < TW_MAX_HELPERS; ++role) {
      if (instance_.helpers[role] >= 0 && &helper_of(instance_, role) == &kernel)
        return problem_.op.before_mask >> role & 1;
    }
    return false;
  }

  Tensor mapped(const GenericSchedule& schedule, int index) const {
    Tensor tensor = problem_.tensors[index];
    if (schedule.box_transposed[index]) {
      std::swap(tensor.lengths[tensor.rank - 1], tensor.lengths[tensor.rank - 2]);
      std::swap(tensor.strides[tensor.rank - 1], tensor.strides[tensor.rank - 2]);
    }
    return tensor;
  }

  // The instance's choices are facts to its helpers.
  GenericSchedule begin() {
    const auto first = schedule_of<GenericSchedule>(instance_, &problem_.facts);
    std::copy_n(first.values, TW_MAX_SCHEDULED, problem_.facts.scheduled);
    return first;
  }

  template <class Visit>
  void for_each_launch(const GenericSchedule& first, Visit visit) {
    GenericFacts& facts = problem_.facts;
    const auto run_helpers = [&](bool before) {
      facts.stage = 0;
      for (int role = 0; role < TW_MAX_HELPERS; ++role) {
        if (instance_.helpers[role] < 0 || (problem_.op.before_mask >> role & 1) != before)
          continue;
        const Kernel& helper = helper_of(instance_, role);
        if (!refusal_of(helper, &facts))
          visit(helper, schedule_of<GenericSchedule>(helper, &facts));
      }
    };
    run_helpers(true);
    for (facts.stage = 0; facts.stage < first.stages; ++facts.stage) {
      visit(instance_, facts.stage ? schedule_of<GenericSchedule>(instance_, &facts) : first);
    }
    run_helpers(false);
  }

  const Kernel& instance_;
  const tw_problem& given_;
  DeclaredTensors problem_;
};

}  // namespace

const Declaration& declaration_of(const tw_problem& problem) {
  const uint64_t key = key_of(problem);
  for (int i = 0; i < kTable.declaration_count; ++i) {
    if (kTable.declarations[i].key == key) return kTable.declarations[i];
  }
  if (const Declaration* added = find_added_declaration(key)) return *added;
  fail(TW_UNSUPPORTED,
       "%s has no op with this problem's key; start from LIBRARY_OP_defaults(), in the header of "
       "this build",
       kTable.name);
}

int32_t declared_shape(const tw_problem& problem, const char* name, int64_t* lengths) {
  if (op_of(problem) != TW_OWN) fail(TW_INVALID, "this op's problem holds its own shapes");
  return DeclaredTensors(problem).shape(name, lengths);
}

void validate_declared(const tw_problem& problem) {
  const DeclaredTensors declared(problem);
  declared.validate();
  if (problem.op & TW_WITH_EPILOGUE && !declared.op.takes_epilogues) {
    fail(TW_INVALID, "%s takes no epilogue of the spec", declared.op.name);
  }
  epilogue_inputs(problem, declared).validate();
}

Line describe_declared(const tw_problem& problem) { return DeclaredTensors(problem).describe(); }

Regions checked_buffers(const tw_problem& problem, Region workspace) {
  return DeclaredTensors(problem).checked_regions(workspace);
}

std::vector<Input> declared_inputs(const tw_problem& problem) {
  const DeclaredTensors declared(problem);
  std::vector<Input> inputs = epilogue_inputs(problem, declared).streamed();
  for (int i = 0; i < declared.op.tensor_count; ++i) {
    if (declared.op.tensors[i].is_written || declared.tensors[i].empty()) continue;
    inputs.push_back(
        {offsetof(DeclaredProblem, words) + i * sizeof(Word), declared.tensors[i].region()});
  }
  return inputs;
}

const Planner kGenericPlanner = declared_planner(
    [](const Kernel& kernel, const tw_problem& problem) {
      return GenericPlan(kernel, problem).assess();
    },
    [](const Kernel& kernel, const tw_problem& problem, void* workspace, void* stream) {
      GenericPlan(kernel, problem).enqueue(workspace, stream);
    });

}  // namespace tw::host

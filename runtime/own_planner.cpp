// The one planner of all the ops that family files declare.
#include <algorithm>
#include <cstddef>

#include "error.hpp"
#include "expression.hpp"
#include "planner.hpp"
#include "queue.hpp"
#include "tensor.hpp"

namespace tw::host {
namespace {

constexpr int64_t kMostStages = 1024;
constexpr Requirement kNoSplits{"splits", "an op of a family's own takes no splits"};
constexpr Requirement kStages{"stages", "`launch` must give from 0 to 1024 stages"};
constexpr Requirement kWorkspace{"workspace", "`launch` must give from 0 to 2^52 workspace_bytes"};
constexpr Requirement kGrid{
    "grid",
    "`launch` must give from 0 blocks to under 2^32 threads in all; cap `blocks`, and loop in the "
    "kernel"};

uint64_t key_of(const tw_problem& problem) {
  uint64_t key;
  std::memcpy(&key, reinterpret_cast<const char*>(&problem) + offsetof(OwnProblem, key), 8);
  return key;
}

const OwnOp& op_of(const tw_problem& problem) {
  for (int i = 0; i < kTable.own_op_count; ++i) {
    if (kTable.own_ops[i].key == key_of(problem)) return kTable.own_ops[i];
  }
  fail(TW_UNSUPPORTED,
       "%s has no op with this problem's key; start from LIBRARY_OP_defaults(), in the header of "
       "this build",
       kTable.name);
}

// A problem with its shapes worked out.
class OwnPlan {
 public:
  explicit OwnPlan(const tw_problem& problem) : op(op_of(problem)) {
    std::memcpy(facts_.words, reinterpret_cast<const char*>(&problem) + offsetof(OwnProblem, words),
                op.word_count * sizeof(Word));
    for (int i = 0; i < op.size_count + op.scalar_count; ++i) {
      // Expressions negate, and the least int64_t has no opposite.
      const int64_t least = i < op.size_count ? 0 : -INT64_MAX;
      if (op.numbers[i].dtype == TW_I64 && number(i).whole < least) {
        fail(TW_INVALID, "%s is less than %lld", op.numbers[i].name, static_cast<long long>(least));
      }
    }
    OwnShape shapes[kMaxOwnTensors];
    op.shapes(facts_, shapes);
    for (int i = 0; i < op.tensor_count; ++i) enter_tensor(i, shapes[i], problem);
  }

  void validate() const {
    for (int i = 0; i < op.tensor_count; ++i) {
      op.tensors[i].is_written ? tensors[i].validate_as_output() : tensors[i].validate();
    }
  }

  Line describe() const {
    Line text;
    for (int i = 0; i < op.size_count + op.scalar_count; ++i) {
      if (op.numbers[i].dtype != TW_I64) continue;
      text.add("%s%s=%lld", *text.c_str() ? " " : "", op.numbers[i].name,
               static_cast<long long>(number(i).whole));
    }
    for (int i = 0; i < op.tensor_count; ++i) {
      if (is_dense_[i]) continue;
      text.add(" %s_strides", tensors[i].name);
      for (int d = 0; d < tensors[i].rank; ++d) {
        text.add("%c%lld", d ? ',' : '=', static_cast<long long>(tensors[i].strides[d]));
      }
    }
    return text;
  }

  Verdict assess(const Kernel& kernel) {
    if (const Requirement* refusal = refusal_of(kernel, &facts_)) return {refusal};
    const OwnSchedule first = schedule(kernel, 0);
    if (first.stages < 0 || first.stages > kMostStages) return {&kStages};
    if (first.workspace_bytes < 0 || first.workspace_bytes > int64_t{1} << 52) return {&kWorkspace};
    for (int64_t stage = 0; stage < first.stages; ++stage) {
      // The kernel knows nothing of a grid that is launched in pieces.
      const int64_t blocks = stage ? schedule(kernel, stage).blocks : first.blocks;
      if (blocks < 0 || blocks > UINT32_MAX / kernel.threads) return {&kGrid};
    }
    return {nullptr, static_cast<size_t>(first.workspace_bytes), first.cost};
  }

  void enqueue(const Kernel& kernel, void* workspace, void* stream) {
    const OwnSchedule first = schedule(kernel, 0);
    const char* scratch = first.workspace_bytes ? static_cast<char*>(workspace) : nullptr;
    const Regions regions = checked_regions({scratch, scratch + first.workspace_bytes});
    if (regions.count == 0) return;
    Queue queue(kernel, stream);
    queue.regions = regions;

    // The layout of `Arguments` in own_kernel.hpp.j2.
    Word arguments[kMaxOwnWords + 3];
    std::copy_n(facts_.words, op.word_count, arguments);
    for (int i = 0; i < op.tensor_count; ++i) arguments[i].address = tensors[i].data;
    for (int i = op.size_count; i < op.size_count + op.scalar_count; ++i) {
      if (op.numbers[i].dtype != TW_F32) continue;
      const float narrow[2] = {static_cast<float>(number(i).real), 0};
      std::memcpy(&arguments[op.tensor_count + i], narrow, sizeof(Word));
    }
    Word* const rest = arguments + op.word_count;
    rest[0].address = scratch;
    for (int64_t stage = 0; stage < first.stages; ++stage) {
      rest[1].whole = stage ? schedule(kernel, stage).blocks : first.blocks;
      rest[2].whole = stage;
      long long first_block;
      queue.launch(kernel, rest[1].whole, arguments, (op.word_count + 3) * sizeof(Word),
                   first_block);
    }
  }

  const OwnOp& op;
  Tensor tensors[kMaxOwnTensors];

 private:
  const Word& number(int i) const { return facts_.words[op.tensor_count + i]; }

  void enter_tensor(int index, const OwnShape& shape, const tw_problem& problem) {
    const OwnTensor& declared = op.tensors[index];
    const tw_dtype dtype = declared.dtype == OwnTensor::kDtype ? problem.dtype
                           : declared.dtype == OwnTensor::kOutDtype
                               ? problem.out_dtype
                               : static_cast<tw_dtype>(declared.dtype);
    Tensor& tensor = tensors[index];
    tensor = {declared.name, facts_.words[index].address, dtype, declared.rank, {}, {}};
    const int bytes = size_of(dtype);
    uint64_t alignment = reinterpret_cast<uintptr_t>(tensor.data) / bytes | 16 / bytes;
    is_dense_[index] = true;
    int64_t dense = 1;
    for (int d = tensor.rank - 1; d >= 0; --d) {
      if (shape[d] < 0) {
        fail(TW_INVALID, "axis %d of %s would have the length %lld", d, tensor.name,
             static_cast<long long>(shape[d]));
      }
      tensor.lengths[d] = shape[d];
      tensor.strides[d] = dense;
      if (declared.first_stride >= 0) {
        // The stride of an axis that is never stepped along means nothing, so it must not refuse.
        int64_t& given = facts_.words[declared.first_stride + d].whole;
        if (shape[d] <= 1) given = dense;
        tensor.strides[d] = given;
        is_dense_[index] &= given == dense;
      }
      if (d + 1 < tensor.rank && shape[d] > 1) alignment |= tensor.strides[d];
      dense = expression::multiply(dense, std::max<int64_t>(shape[d], 1));
    }
    facts_.words[index].whole = alignment_of(alignment);
  }

  OwnSchedule schedule(const Kernel& kernel, int64_t stage) {
    facts_.stage = stage;
    return schedule_of<OwnSchedule>(kernel, &facts_);
  }

  // None if there is nothing to write.
  Regions checked_regions(Region workspace) const {
    Regions regions;
    for (int i = 0; i < op.tensor_count; ++i) {
      if (!op.tensors[i].is_written || tensors[i].empty()) continue;
      Tensor others[kMaxOwnTensors];
      std::copy(tensors + i + 1, tensors + op.tensor_count, std::copy_n(tensors, i, others));
      regions = check_buffers(others, op.tensor_count - 1, tensors[i], workspace);
    }
    // The last check took the other outputs for inputs.
    for (Region* region = regions.items; region != regions.items + regions.count; ++region) {
      for (int i = 0; i < op.tensor_count; ++i) {
        region->is_written |=
            op.tensors[i].is_written && tensors[i].region().begin == region->begin;
      }
    }
    return regions;
  }

  OwnFacts facts_;
  bool is_dense_[kMaxOwnTensors];
};

std::vector<Input> own_inputs(const tw_problem& problem) {
  const OwnPlan plan(problem);
  std::vector<Input> inputs;
  for (int i = 0; i < plan.op.tensor_count; ++i) {
    if (plan.op.tensors[i].is_written) continue;
    inputs.push_back({offsetof(OwnProblem, words) + i * sizeof(Word), plan.tensors[i].region()});
  }
  return inputs;
}

}  // namespace

size_t own_problem_bytes(const tw_problem& problem) {
  return offsetof(OwnProblem, words) + op_of(problem).word_count * sizeof(Word);
}

int32_t own_shape(const tw_problem& problem, const char* name, int64_t* lengths) {
  if (problem.op != TW_OWN) fail(TW_INVALID, "the problem of a built-in op holds its own shapes");
  const OwnPlan plan(problem);
  for (const Tensor* each = plan.tensors; each != plan.tensors + plan.op.tensor_count; ++each) {
    if (std::strcmp(each->name, name) != 0) continue;
    std::copy_n(each->lengths, each->rank, lengths);
    return each->rank;
  }
  fail(TW_INVALID, "%s has no tensor %s", plan.op.name, name);
}

// An instance's variant is its op's place in the table.
const Planner kOwnPlanner{
    nullptr,
    0,
    [](const tw_problem& problem) { OwnPlan(problem).validate(); },
    [](const tw_problem& problem, int variant) {
      return variant < kTable.own_op_count && kTable.own_ops[variant].key == key_of(problem);
    },
    nullptr,
    [](const tw_problem& problem) { return OwnPlan(problem).describe(); },
    own_inputs,
    [](const Kernel& kernel, const tw_problem& problem) {
      return problem.splits ? Verdict{&kNoSplits} : OwnPlan(problem).assess(kernel);
    },
    [](const Kernel& kernel, const tw_problem& problem, void* workspace, void* stream) {
      OwnPlan(problem).enqueue(kernel, workspace, stream);
    }};

}  // namespace tw::host

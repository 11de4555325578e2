// The problem of an op that declares its `arguments`, with its tensors and its facts worked out.
#pragma once

#include <algorithm>
#include <cstddef>

#include "expression.hpp"
#include "generic_planner.hpp"
#include "tensor.hpp"

namespace tw::host {

class DeclaredTensors {
 public:
  explicit DeclaredTensors(const tw_problem& problem) : op(declaration_of(problem)) {
    const char* words = reinterpret_cast<const char*>(&problem) + offsetof(DeclaredProblem, words);
    std::memcpy(facts.words, words, op.word_count * sizeof(Word));
    facts.requested_splits = problem.splits;
    for (int i = 0; i < op.size_count + op.scalar_count; ++i) {
      // Expressions negate, and the least int64_t has no opposite.
      const int64_t least = i < op.size_count ? 0 : -INT64_MAX;
      if (op.numbers[i].dtype == TW_I64 && number(i).whole < least) {
        fail(TW_INVALID, "%s is less than %lld", op.numbers[i].name, static_cast<long long>(least));
      }
      const int count = op.numbers[i].choice_count;
      if (count && (number(i).whole < 0 || number(i).whole >= count)) {
        fail(TW_INVALID, "%s must be from 0 to %d", op.numbers[i].name, count - 1);
      }
    }
    for (int i = 0; i < op.tensor_count; ++i) {
      if (!is_optional(i)) continue;
      // The flag is for queries, whose buffers may be null.
      int64_t& flag = facts.words[op.tensors[i].presence].whole;
      flag = flag || facts.words[i].address;
    }
    op.shapes(facts, shapes_);  // and fails on a problem that the op's `checks` exclude
    for (int i = 0; i < op.tensor_count; ++i) enter_tensor(i, problem);
  }

  void validate() const {
    for (int i = 0; i < op.tensor_count; ++i) {
      op.tensors[i].is_written ? tensors[i].validate_as_output() : tensors[i].validate();
    }
  }

  int32_t shape(const char* name, int64_t* lengths) const {
    for (int i = 0; i < op.tensor_count; ++i) {
      if (std::strcmp(op.tensors[i].name, name) != 0) continue;
      std::copy_n(shapes_[i], op.tensors[i].rank, lengths);
      return op.tensors[i].rank;
    }
    fail(TW_INVALID, "%s has no tensor %s", op.name, name);
  }

  Line describe() const {
    Line text;
    for (int i = 0; i < op.size_count + op.scalar_count; ++i) {
      if (op.numbers[i].dtype != TW_I64) continue;
      text.add("%s%s=", *text.c_str() ? " " : "", op.numbers[i].name);
      if (op.numbers[i].choices) {
        text.add("%s", op.numbers[i].choices[number(i).whole]);
      } else {
        text.add("%lld", static_cast<long long>(number(i).whole));
      }
    }
    for (int i = 0; i < op.tensor_count; ++i) {
      // An empty tensor reads as one that is left out, so that both find the same tuning.
      if (is_optional(i)) text.add(" has_%s=%d", tensors[i].name, int{!tensors[i].empty()});
      if (is_dense_[i]) continue;
      text.add(" %s_strides", tensors[i].name);
      for (int d = 0; d < tensors[i].rank; ++d) {
        text.add("%c%lld", d ? ',' : '=', static_cast<long long>(tensors[i].strides[d]));
      }
    }
    return text;
  }

  // None if there is nothing to write.
  Regions checked_regions(Region workspace) const {
    Regions regions;
    for (int i = 0; i < op.tensor_count; ++i) {
      if (!op.tensors[i].is_written || tensors[i].empty()) continue;
      Tensor others[TW_MAX_TENSORS];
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

  // The words as a kernel takes them.
  void write_arguments(Word* words) const {
    std::copy_n(facts.words, op.word_count, words);
    for (int i = 0; i < op.tensor_count; ++i) words[i].address = tensors[i].data;
    for (int i = op.size_count; i < op.size_count + op.scalar_count; ++i) {
      if (op.numbers[i].dtype != TW_F32) continue;
      const float narrow[2] = {static_cast<float>(number(i).real), 0};
      std::memcpy(&words[op.tensor_count + i], narrow, sizeof(Word));
    }
  }

  const Declaration& op;
  Tensor tensors[TW_MAX_TENSORS];  // one that is not there is empty and null
  GenericFacts facts;

 private:
  const Word& number(int i) const { return facts.words[op.tensor_count + i]; }

  bool is_optional(int i) const { return op.tensors[i].is_optional; }

  bool is_present(int i) const {
    return op.tensors[i].presence < 0 || facts.words[op.tensors[i].presence].whole;
  }

  void enter_tensor(int index, const tw_problem& problem) {
    const DeclaredTensor& declared = op.tensors[index];
    const int32_t code = declared.chooser < 0
                             ? declared.dtype
                             : declared.dtypes[facts.words[declared.chooser].whole];
    const tw_dtype dtype = code == DeclaredTensor::kDtype      ? problem.dtype
                           : code == DeclaredTensor::kOutDtype ? problem.out_dtype
                                                               : static_cast<tw_dtype>(code);
    const void* data = facts.words[index].address;
    const bool present = is_present(index);
    Tensor& tensor = tensors[index];
    tensor = {declared.name, present ? data : nullptr, dtype, declared.rank, {}, {}};
    const int bytes = size_of(dtype);
    uint64_t alignment = reinterpret_cast<uintptr_t>(tensor.data) / bytes | 16 / bytes;
    is_dense_[index] = true;
    int64_t dense = 1;
    for (int d = tensor.rank - 1; d >= 0; --d) {
      const int64_t length = tensor.lengths[d] = shapes_[index][d];
      if (length < 0) {
        fail(TW_INVALID, "axis %d of %s would have the length %lld", d, tensor.name,
             static_cast<long long>(length));
      }
      tensor.strides[d] = dense;
      if (declared.first_stride >= 0) {
        // The stride of an axis that is never stepped along means nothing, so it must not refuse.
        int64_t& given = facts.words[declared.first_stride + d].whole;
        if (length <= 1 || !present) given = dense;
        tensor.strides[d] = given;
        is_dense_[index] &= given == dense;
      }
      if (present && d + 1 < tensor.rank && length > 1) alignment |= tensor.strides[d];
      dense = expression::multiply(dense, std::max<int64_t>(length, 1));
    }
    facts.words[index].whole = alignment_of(alignment);
    if (!present) tensor = {declared.name, nullptr, dtype, 1, {}, {}};
  }

  DeclaredShape shapes_[TW_MAX_TENSORS];
  bool is_dense_[TW_MAX_TENSORS];
};

}  // namespace tw::host

#include "epilogue.hpp"

#include "index_space.hpp"

namespace tw::host {
namespace {

static_assert(kMaxEpilogueInputs == TW_MAX_EPILOGUE_INPUTS);

bool has_same_elements(const Tensor& a, const Tensor& b) {
  for (int d = 0; d < a.rank; ++d) {
    if (a.lengths[d] > 1 && a.strides[d] != b.strides[d]) return false;
  }
  return a.data == b.data && size_of(a.dtype) == size_of(b.dtype);
}

}  // namespace

EpilogueInputs::EpilogueInputs(const tw_problem& problem, const Tensor& result,
                               const std::array<Along, TW_MAX_RANK>& along,
                               const std::array<int, TW_MAX_RANK>& places)
    : problem_(problem),
      declared_(epilogue_of(problem)),
      result_(result),
      along_(along),
      places_(places) {}

template <class T>
T EpilogueInputs::given(int input) const {
  T value;
  const size_t offset = input_offset(problem_, *declared_, input);
  std::memcpy(&value, reinterpret_cast<const char*>(&problem_) + offset, sizeof(value));
  return value;
}

// It has the result's lengths.
Tensor EpilogueInputs::tensor(int input) const {
  const DeclaredInput& declared = declared_->inputs[input];
  const auto passed = given<tw_epilogue_tensor>(input);
  Tensor tensor = result_;
  tensor.name = declared.name;
  tensor.data = passed.data;
  if (declared.dtype >= 0) tensor.dtype = static_cast<tw_dtype>(declared.dtype);
  const Along own = declared.kind == InputKind::row ? Along::rows : Along::columns;
  for (int d = 0; d < tensor.rank; ++d) {
    int64_t usual = result_.strides[d];
    if (declared.kind != InputKind::matrix) {
      usual = along_[d] == own;
      for (int other = 0; other < tensor.rank; ++other) {
        if (along_[other] == own && places_[other] > places_[d]) usual *= tensor.lengths[other];
      }
    }
    const bool varies = tensor.lengths[d] > 1 && (declared.kind == InputKind::matrix ||
                                                  along_[d] == own || along_[d] == Along::batch);
    const int64_t stride = passed.strides[places_[d]];
    tensor.strides[d] = !varies ? 0 : stride == TW_USUAL_STRIDE ? usual : stride;
  }
  return tensor;
}

void EpilogueInputs::validate() const {
  for (int i = 0; i < count(); ++i) {
    if (is_tensor(i)) tensor(i).validate();
  }
}

void EpilogueInputs::check_buffers(Region workspace, Regions& regions) const {
  for (int i = 0; i < count(); ++i) {
    if (!is_tensor(i)) continue;
    const Tensor input = tensor(i);
    if (has_same_elements(input, result_)) continue;
    host::check_buffers(&input, 1, result_, workspace);
    regions.add(input.region());
  }
}

std::vector<Input> EpilogueInputs::streamed() const {
  std::vector<Input> inputs;
  for (int i = 0; i < count(); ++i) {
    if (declared_->inputs[i].kind != InputKind::matrix) continue;
    inputs.push_back({input_offset(problem_, *declared_, i), tensor(i).region()});
  }
  return inputs;
}

EpilogueArgs EpilogueInputs::arguments(const KernelAxes& axes) const {
  EpilogueArgs args{};
  args.matrices_take_vectors = true;
  for (int d = 0; d < 3; ++d) {
    args.rows[d] = divisor_of(axes.rows[d] < 0 ? 1 : result_.lengths[axes.rows[d]]);
  }
  for (int i = 0; i < count(); ++i) {
    EpilogueInput& input = args.inputs[i];
    if (!is_tensor(i)) {
      input.value = given<double>(i);
      continue;
    }
    const Tensor read = tensor(i);
    const auto stride = [&](int axis) { return axis < 0 ? 0 : read.strides[axis]; };
    input.data = read.data;
    input.column_stride = stride(axes.column);
    uint64_t steps = input.batch_stride = stride(axes.batch);
    for (int d = 0; d < 4; ++d) steps |= input.row_strides[d] = stride(axes.rows[d]);
    const uint64_t starts = reinterpret_cast<uintptr_t>(read.data) | steps * size_of(read.dtype);
    input.alignment = input.column_stride == 1 ? alignment_of(starts) : 0;
    if (declared_->inputs[i].kind == InputKind::matrix && input.alignment < 16) {
      args.matrices_take_vectors = false;
    }
  }
  return args;
}

}  // namespace tw::host

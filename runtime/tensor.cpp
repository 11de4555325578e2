#include "tensor.hpp"

#include <cstdlib>

#include "error.hpp"

namespace tw::host {
namespace {

struct DtypeInfo {
  const char* name;
  int bytes;
};

constexpr DtypeInfo kDtypes[] = {
    {"f64", 8},      {"f32", 4},       {"tf32", 4},      {"f16", 2},        {"bf16", 2},
    {"f8 (OCP)", 1}, {"bf8 (OCP)", 1}, {"f8 (FNUZ)", 1}, {"bf8 (FNUZ)", 1}, {"i8", 1},
    {"i32", 4},      {"i64", 8},       {"u8", 1}};

// Leaves room for byte offsets, and for a tile that overhangs the tensor.
constexpr double kMaxElements = 1ull << 52;

const DtypeInfo& info_of(tw_dtype dtype) {
  if (static_cast<unsigned>(dtype) > TW_U8) fail(TW_INVALID, "%d is not a tw_dtype", dtype);
  return kDtypes[dtype];
}

bool overlap(Region a, Region b) {
  return a.begin != a.end && b.begin != b.end && a.begin < b.end && b.begin < a.end;
}

}  // namespace

int size_of(tw_dtype dtype) { return info_of(dtype).bytes; }
const char* name_of(tw_dtype dtype) { return info_of(dtype).name; }

bool Tensor::empty() const {
  for (int d = 0; d < rank; ++d) {
    if (lengths[d] == 0) return true;
  }
  return false;
}

Region Tensor::region() const {
  if (empty()) return {};
  const int bytes = size_of(dtype);
  Region region{static_cast<const char*>(data), static_cast<const char*>(data) + bytes};
  for (int d = 0; d < rank; ++d) {
    (strides[d] < 0 ? region.begin : region.end) += (lengths[d] - 1) * strides[d] * bytes;
  }
  return region;
}

void Tensor::validate() const {
  double elements = 1, span = 0;
  for (int d = 0; d < rank; ++d) {
    if (lengths[d] < 0) fail(TW_INVALID, "%s has a negative length", name);
    if (lengths[d] <= 1) continue;
    elements *= lengths[d];
    span += (lengths[d] - 1) * __builtin_fabs(static_cast<double>(strides[d]));
  }
  if (elements > kMaxElements || span > kMaxElements) {
    fail(TW_INVALID, "%s has or spans more than 2^52 elements", name);
  }
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) {
    fail(TW_INVALID, "%s is not aligned to its element size", name);
  }
}

void Tensor::validate_as_output() const {
  validate();
  if (empty()) return;
  // Each stride must clear all that the smaller ones reach.
  for (int d = 0; d < rank; ++d) {
    if (lengths[d] == 1) continue;
    int64_t reach = 0;
    for (int other = 0; other < rank; ++other) {
      if (other != d && lengths[other] > 1 && std::abs(strides[other]) <= std::abs(strides[d])) {
        reach += (lengths[other] - 1) * std::abs(strides[other]);
      }
    }
    if (std::abs(strides[d]) <= reach) fail(TW_INVALID, "the strides of %s overlap", name);
  }
}

Regions check_buffers(const Tensor* inputs, int input_count, const Tensor& output,
                      Region workspace) {
  if (!output.data) fail(TW_INVALID, "%s is null", output.name);
  const Region written = output.region();
  if (overlap(workspace, written)) fail(TW_INVALID, "the workspace overlaps %s", output.name);
  Regions regions;
  regions.add({written.begin, written.end, true});
  regions.add({workspace.begin, workspace.end, true});
  for (const Tensor* input = inputs; input != inputs + input_count; ++input) {
    if (input->empty()) continue;
    if (!input->data) fail(TW_INVALID, "%s is null", input->name);
    const Region read = input->region();
    if (overlap(read, written)) fail(TW_INVALID, "%s overlaps %s", output.name, input->name);
    if (overlap(read, workspace)) fail(TW_INVALID, "the workspace overlaps %s", input->name);
    regions.add(read);
  }
  return regions;
}

}  // namespace tw::host

// One native instance under the rules of CK's callers. They probe without buffers, never say how
// large the workspace is, and may not have asked how large it must be.
#ifndef TILEWRIGHT_ADAPTER_INSTANCE_HPP
#define TILEWRIGHT_ADAPTER_INSTANCE_HPP

#include <optional>
#include <vector>

#include "tilewright/op/base.hpp"

namespace tw::adapter {

// How the caller finds the size of the workspace.
enum class Workspace { by_formula, asked };

// The least that MIOpen's own formula gives. That is an f32 copy of one of backward weight's
// tensors, and which one depends on the release. `scaled` is for an op with alpha or beta.
inline size_t formula_bytes(const tw_conv& c, bool scaled) {
  const bool odd_f16 = c.problem.dtype == TW_F16 && (c.channels % 2 || c.features % 2);
  if (c.problem.op != TW_CONV_BWD_WEIGHT || !(scaled || odd_f16)) return 0;
  const auto elements = [&](size_t outer, size_t channels, const int64_t* lengths) {
    size_t count = c.groups * outer * channels;
    for (int d = 0; d < c.spatial_rank; ++d) count *= lengths[d];
    return count;
  };
  return 4 * std::min({elements(c.batch, c.channels, c.x_lengths),
                       elements(c.features, c.channels, c.w_lengths),
                       elements(c.batch, c.features, c.y_lengths)});
}

// The `splits` of its problem are CK's split_k.
struct Request {
  op::BaseArgument native;
  size_t workspace_limit;  // what the caller can be expected to give
};

class Instance {
 public:
  Instance(const tw_library* library, int32_t number) : library_(library), number_(number) {
    if (!TW_HAS(library, release_async)) {
      throw Error(TW_FAILED,
                  std::string(library->name) + " is older than its adapter; build it again");
    }
  }

  // What the caller is to give, or nothing if the request is refused. The buffers play no part: a
  // size that was asked for without them must hold for the run. Partial sums that the caller has
  // no room for go to the stream's pool, but an instance does not copy its inputs unasked.
  std::optional<size_t> workspace_bytes(const Request& request) const {
    if (request.native.refusal) return {};
    const std::optional<Form> form = fit(number_, request.native.without_buffers());
    if (!form || form->packed_bytes() > request.workspace_limit) return {};
    return form->plan.workspace_bytes <= request.workspace_limit ? form->plan.workspace_bytes : 0;
  }

  bool supports(const Request& request) const {
    return workspace_bytes(request) && place(request.native);
  }

  float run(const Request& request, void* workspace, const op::StreamConfig& config) const {
    if (request.native.lacks_buffer) throw Error(TW_INVALID, "a D tensor is null");
    const std::optional<size_t> promised = workspace_bytes(request);
    const std::optional<Form> form = promised ? place(request.native) : std::nullopt;
    if (!form) throw Error(TW_UNSUPPORTED, refusal(request));

    const size_t bytes = form->plan.workspace_bytes;
    const bool pooled = !workspace || bytes > *promised;
    const op::Scratch scratch(library_, form->instance, pooled ? bytes : 0, config.stream_id_);
    const tw_call call{form->instance, &form->argument.problem(),
                       pooled ? scratch.data() : workspace, bytes};
    // A second pass would scale what the first one wrote.
    const tw_conv* conv = std::get_if<tw_conv>(&request.native.described);
    const bool once = conv && conv->beta != 0;
    const tw_timing timing{TW_GPU_TIMER, once ? 0 : config.cold_niters_,
                           once ? 1 : std::max(config.nrepeat_, 1), 0};
    double microseconds = 0;
    check(library_, library_->launch(&call, 1, config.time_kernel_ ? &timing : nullptr,
                                     config.stream_id_, &microseconds));
    return static_cast<float>(microseconds / 1000);
  }

 private:
  struct Form {
    int32_t instance;
    op::BaseArgument argument;
    tw_plan plan;

    size_t packed_bytes() const { return plan.workspace_bytes - plan.partial_bytes; }
  };

  // Only backward weight may add atomically, and not at a split_k of 1, which CK's callers pass for
  // results that repeat.
  static op::BaseArgument with_open_splits(op::BaseArgument argument) {
    tw_problem& problem = argument.problem();
    problem.allow_atomics = problem.op != TW_CONV_BWD_WEIGHT ? TW_NO_ATOMICS
                            : problem.splits == 1            ? TW_SEPARATE_SPLITS
                                                             : TW_ATOMICS;
    problem.splits = std::min<int64_t>(problem.splits, 0);
    return argument;
  }

  // The instance takes the splits that fill the device, and split_k can only ask for more.
  std::optional<Form> fit(int32_t instance, const op::BaseArgument& argument) const {
    Form form{instance, with_open_splits(argument), {}};
    const auto accepted = [&] {
      const tw_status status = library_->plan(instance, &form.argument.problem(), &form.plan);
      if (status == TW_FAILED) check(library_, status);
      return status == TW_OK;
    };
    if (!accepted()) return {};
    if (form.plan.splits >= argument.problem().splits) return form;
    form.argument.problem().splits = argument.problem().splits;
    return accepted() ? std::optional(form) : std::nullopt;
  }

  // The caller chose this instance without its buffers. If they are not aligned for it, the best
  // one that can do with them takes its place.
  std::optional<Form> place(const op::BaseArgument& argument) const {
    if (auto own = fit(number_, argument)) return own;
    tw_instance_info info;
    check(library_, library_->instance_info(number_, &info));
    int32_t count = library_->instance_count;
    std::vector<int32_t> ranked(count);
    const op::BaseArgument open = with_open_splits(argument);
    if (library_->select(info.target, &open.problem(), ranked.data(), count, &count)) return {};
    for (int32_t i = 0; i < count; ++i) {
      if (auto other = fit(ranked[i], argument)) return other;
    }
    return {};
  }

  std::string refusal(const Request& request) const {
    const op::BaseOperator native(library_, number_);
    const std::string reason = native.GetRefusal(&request.native);
    if (!reason.empty()) return reason;
    return native.GetTypeString() +
           " would copy its inputs into a larger workspace than the caller gives. Past MIOpen's "
           "formula that takes an adapter that is built with ASKS_WORKSPACE, and the most is 2 "
           "GiB.";
  }

  const tw_library* library_;
  int32_t number_;
};

}  // namespace tw::adapter

#endif

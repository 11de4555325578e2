// What every device op has in common: an argument, the queries on it, and an invoker.
#ifndef TILEWRIGHT_OP_BASE_HPP
#define TILEWRIGHT_OP_BASE_HPP

#include <memory>
#include <string>
#include <utility>
#include <variant>

#include "tilewright/elements.hpp"
#include "tilewright/op/scratch.hpp"
#include "tilewright/target.hpp"

namespace tw::op {

struct StreamConfig {
  void* stream_id_ = nullptr;
  bool time_kernel_ = false;
  int log_level_ = 0;
  // Each pass applies the op again, so an op that reads its output is right only with these.
  int cold_niters_ = 0;
  int nrepeat_ = 1;
};

struct BaseArgument {
  const tw_problem& problem() const {
    return std::visit([](const auto& each) -> const tw_problem& { return each.problem; },
                      described);
  }

  tw_problem& problem() { return const_cast<tw_problem&>(std::as_const(*this).problem()); }

  BaseArgument without_buffers() const {
    BaseArgument bare;
    bare.described = described;
    bare.refusal = refusal;
    if (auto* conv = std::get_if<tw_conv>(&bare.described)) conv->x = conv->w = conv->y = {};
    if (auto* gemm = std::get_if<tw_gemm>(&bare.described)) gemm->a = gemm->b = gemm->c = {};
    if (auto* reduce = std::get_if<tw_reduce>(&bare.described)) reduce->input = reduce->output = {};
    return bare;
  }

  std::variant<tw_gemm, tw_reduce, tw_conv> described;
  void* p_workspace_ = nullptr;
  const char* refusal = nullptr;  // why no instance can take it
  bool lacks_buffer = false;      // a null one for which the problem holds a stand-in
  mutable bool sized = false;     // whether GetWorkSpaceSize has seen it, with these buffers
};

class BaseInvoker {
 public:
  BaseInvoker(const tw_library* library, int32_t instance)
      : library_(library), instance_(instance) {}

  // The milliseconds of one pass with time_kernel_, and otherwise 0 without waiting.
  float Run(const BaseArgument* argument, const StreamConfig& config = {}) const {
    if (!argument) throw Error(TW_INVALID, "the argument is null");
    if (argument->refusal) throw Error(TW_UNSUPPORTED, argument->refusal);
    if (argument->lacks_buffer) throw Error(TW_INVALID, "a D tensor is null");
    BaseArgument chosen = *argument;
    tw_problem& problem = chosen.problem();
    // A library of release 0.1.0 has no pool, so without a workspace it runs unsplit.
    const bool pooled = !chosen.p_workspace_ && TW_HAS(library_, release_async);
    if (!chosen.p_workspace_ && !pooled && problem.splits == 0) problem.splits = 1;

    tw_call call{instance_, &problem, chosen.p_workspace_, 0};
    check(library_, library_->supports(instance_, &problem, &call.workspace_bytes));
    const Scratch scratch(library_, instance_, pooled ? call.workspace_bytes : 0,
                          config.stream_id_);
    if (pooled) {
      call.workspace = scratch.data();
    } else if (!chosen.sized) {
      // The caller asked without buffers, and misaligned ones may need more.
      check(library_, library_->supports(instance_, &chosen.without_buffers().problem(),
                                         &call.workspace_bytes));
    }
    if (!config.time_kernel_) {
      check(library_, library_->run(instance_, &problem, call.workspace, call.workspace_bytes,
                                    config.stream_id_));
      return 0;
    }
    const tw_timing timing{TW_GPU_TIMER, config.cold_niters_, config.nrepeat_, 0};
    double microseconds = 0;
    check(library_, library_->launch(&call, 1, &timing, config.stream_id_, &microseconds));
    return static_cast<float>(microseconds / 1000);
  }

 private:
  const tw_library* library_;
  int32_t instance_;
};

class BaseOperator {
 public:
  BaseOperator(const tw_library* library, int32_t instance)
      : library_(library), instance_(instance) {}
  virtual ~BaseOperator() = default;

  // The instance's id, which is safe to store.
  std::string GetTypeString() const {
    tw_instance_info info;
    check(library_, library_->instance_info(instance_, &info));
    return info.id;
  }

  // What the C interface calls the instance, in this build of the library.
  int32_t GetNumber() const { return instance_; }

  bool IsSupportedArgument(const BaseArgument* argument) const {
    return GetRefusal(argument).empty();
  }

  // Why the argument is not supported. Empty if it is. A damaged installation is no refusal: it
  // throws.
  std::string GetRefusal(const BaseArgument* argument) const {
    if (!argument) return "the argument is null";
    if (argument->refusal) return argument->refusal;
    const tw_status status = library_->supports(instance_, &argument->problem(), nullptr);
    if (status == TW_FAILED) check(library_, status);
    return status == TW_OK ? "" : library_->last_error();
  }

  // 0 for an argument that is not supported.
  size_t GetWorkSpaceSize(const BaseArgument* argument) const {
    size_t bytes = 0;
    if (!IsSupportedArgument(argument)) return 0;
    library_->supports(instance_, &argument->problem(), &bytes);
    __atomic_store_n(&argument->sized, true, __ATOMIC_RELAXED);
    return bytes;
  }

  // Only Run touches the workspace.
  void SetWorkSpacePointer(BaseArgument* argument, void* workspace,
                           const StreamConfig& = {}) const {
    if (!argument) throw Error(TW_INVALID, "the argument is null");
    argument->p_workspace_ = workspace;
  }

  std::unique_ptr<BaseInvoker> MakeInvokerPointer() const {
    return std::make_unique<BaseInvoker>(library_, instance_);
  }

  // Loads the code on the current device, which a Run under graph capture must not have to do.
  void Prepare() const { check(library_, library_->prepare(instance_)); }

 protected:
  // Holding such an op is the consent to results that may differ from run to run.
  template <class In, class Out>
  static tw_problem header(tw_op op, int64_t splits) {
    // Composable Kernel spells "let the instance choose" as -1.
    return {op, dtype_of(In{}), dtype_of(Out{}), 1, splits == -1 ? 0 : splits};
  }

  const tw_library* library_;
  int32_t instance_;
};

}  // namespace tw::op

#endif

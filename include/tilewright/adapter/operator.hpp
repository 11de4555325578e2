// A native device op as a subclass of one of CK's, and the list of them.
#ifndef TILEWRIGHT_ADAPTER_OPERATOR_HPP
#define TILEWRIGHT_ADAPTER_OPERATOR_HPP

#include "ck/tensor_operation/gpu/device/device_base.hpp"
#include "tilewright/adapter/instance.hpp"
#include "tilewright/adapter/names.hpp"

namespace tw::adapter {

namespace device = ::ck::tensor_operation::device;

struct Argument : device::BaseArgument {
  explicit Argument(const Request& request) : request(request) {}
  Request request;
};

class Invoker : public device::BaseInvoker {
 public:
  explicit Invoker(Instance instance) : instance_(instance) {}

  float Run(const device::BaseArgument* given, const ::StreamConfig& config = {}) override {
    const auto* argument = dynamic_cast<const Argument*>(given);
    if (!argument) throw Error(TW_INVALID, "the argument is null, or another library made it");
    return instance_.run(argument->request, argument->p_workspace_,
                         {config.stream_id_, config.time_kernel_, config.log_level_,
                          config.cold_niters_, config.nrepeat_});
  }

 private:
  Instance instance_;
};

// MIOpen shortens the stride to 1 where the output is 1 long, which would give more outputs.
inline void restore_strides(tw_conv& c) {
  for (int d = 0; d < c.spatial_rank; ++d) {
    if (c.y_lengths[d] != 1 || c.strides[d] != 1) continue;
    // Unsigned, since nothing has checked these yet.
    const int64_t spare = uint64_t(c.x_lengths[d]) + c.left_pads[d] + c.right_pads[d] -
                          (uint64_t(c.w_lengths[d]) - 1) * c.dilations[d];
    c.strides[d] = std::max<int64_t>(spare, 1);
  }
}

// All of `Op` but MakeArgumentPointer. `Scaled` is for an op with alpha or beta.
template <class Op, class NativeOp, bool Scaled = false>
class Operator : public Op {
 public:
  using Native = NativeOp;
  static constexpr op::Atomics kListed = op::Atomics::exclude;

  Operator(const tw_library* library, const Native& native, Workspace workspace)
      : native_(native), instance_(library, native.GetNumber()), workspace_(workspace) {}

  std::string GetTypeString() const override { return native_.GetTypeString(); }

  bool IsSupportedArgument(const device::BaseArgument* given) override {
    const auto* argument = dynamic_cast<const Argument*>(given);
    return argument && instance_.supports(argument->request);
  }

  size_t GetWorkSpaceSize(const device::BaseArgument* given) const override {
    const auto* argument = dynamic_cast<const Argument*>(given);
    return argument ? instance_.workspace_bytes(argument->request).value_or(0) : 0;
  }

  std::unique_ptr<device::BaseInvoker> MakeInvokerPointer() override {
    return std::make_unique<Invoker>(instance_);
  }

 protected:
  // The native ops take CK's parameters, in CK's order.
  template <class... Parameters>
  std::unique_ptr<Argument> describe(const Parameters&... parameters) const {
    Request request{*native_.MakeArgumentPointer(translated(parameters)...), 0};
    if (auto* conv = std::get_if<tw_conv>(&request.native.described)) {
      restore_strides(*conv);
      request.workspace_limit = formula_bytes(*conv, Scaled);
    }
    // MIOpen keeps the size in an int.
    if (workspace_ == Workspace::asked) request.workspace_limit = INT32_MAX;
    return std::make_unique<Argument>(request);
  }

 private:
  Native native_;
  Instance instance_;
  Workspace workspace_;
};

// Adds one MakeArgumentPointer. CK's releases differ in which they declare, so there is no
// `override`: one that this release lacks is a plain member, which nobody calls.
template <class Base, class... Parameters>
struct Takes : Base {
  using Base::Base;

  std::unique_ptr<device::BaseArgument> MakeArgumentPointer(Parameters... parameters) {
    return this->describe(parameters...);
  }
};

// `Type` implements `Op`, and is void if nothing does. The other headers specialise this.
template <class Op>
struct Adapter {
  using Type = void;
};

template <class Adapted, class... Needed>
using IfKnown = std::conditional_t<kKnown<Needed...>, Adapted, void>;

// In the library's order: fast and specialised instances first, fallbacks last.
template <class Op, const tw_library* (*Library)()>
std::vector<std::unique_ptr<Op>> instances_of(Workspace workspace) {
  std::vector<std::unique_ptr<Op>> instances;
  using Adapted = typename Adapter<Op>::Type;
  if constexpr (kKnown<Adapted>) {
    using Factory = op::DeviceOperationInstanceFactory<typename Adapted::Native, Library>;
    for (const auto& native : Factory::GetInstances(Adapted::kListed)) {
      instances.push_back(std::make_unique<Adapted>(Library(), *native, workspace));
    }
  }
  return instances;
}

}  // namespace tw::adapter

#endif

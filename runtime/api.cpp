// The C interface. No exception leaves this file.
#include <cstring>
#include <exception>

#include "added.hpp"
#include "emulator.hpp"
#include "error.hpp"
#include "generic_planner.hpp"
#include "queue.hpp"
#include "selection.hpp"
#include "sequence.hpp"
#include "sources.hpp"
#include "tuning.hpp"

namespace tw::host {
namespace {

thread_local std::string last_message;

template <class Body>
tw_status guarded(Body body) noexcept {
  try {
    body();
    return TW_OK;
  } catch (Error& error) {
    last_message.swap(error.message);
    return error.status;
  } catch (const std::exception& error) {
    last_message = error.what();
    return TW_FAILED;
  } catch (...) {
    last_message = "unknown error";  // such as one that a visitor threw
    return TW_FAILED;
  }
}

template <class T>
T& required(T* pointer) {
  if (!pointer) fail(TW_INVALID, "a pointer that the call needs is null");
  return *pointer;
}

const tw_target_info& target_at(int32_t target) {
  if (target < 0 || target >= kTable.target_count) fail(TW_INVALID, "no target %d", target);
  return kTable.targets[target].info;
}

const char* last_error() { return last_message.c_str(); }

tw_status target_info(int32_t target, tw_target_info* info) {
  return guarded([&] { required(info) = target_at(target); });
}

tw_status instance_info(int32_t instance, tw_instance_info* info) {
  return guarded([&] {
    const Kernel& kernel = instance_at(instance);
    const Family& family = family_of(kernel);
    required(info) = {id_of(kernel),
                      family.name,
                      static_cast<tw_op>(family.op | (family.epilogue ? TW_WITH_EPILOGUE : 0)),
                      kernel.target,
                      static_cast<tw_dtype>(kernel.dtype),
                      static_cast<tw_dtype>(kernel.out_dtype),
                      kernel.uses_atomics,
                      kernel.variant};
  });
}

tw_status find(int32_t target, const char* id, int32_t* instance) {
  return guarded([&] {
    const tw_target_info& info = target_at(target);
    for (int32_t i = info.first_instance; i < info.first_instance + info.instance_count; ++i) {
      if (std::strcmp(id_of(kTable.kernels[i]), &required(id)) != 0) continue;
      required(instance) = i;
      return;
    }
    fail(TW_UNSUPPORTED, "%s has no instance %s for %s", kTable.name, id, info.name);
  });
}

tw_status device_target(tw_backend backend, int32_t* target) {
  return guarded([&] { required(target) = match_device(backend); });
}

tw_status plan(int32_t instance, const tw_problem* problem, tw_plan* result) {
  return guarded([&] {
    const Planner& planner = planner_for(problem);
    const Kernel& kernel = instance_at(instance);
    const Verdict verdict =
        accept(planner, kernel, with_tuned_splits(planner, kernel, *problem).problem);
    required(result) = {verdict.splits, verdict.workspace_bytes, verdict.partial_bytes};
  });
}

tw_status supports(int32_t instance, const tw_problem* problem, size_t* workspace_bytes) {
  tw_plan planned;
  const tw_status status = plan(instance, problem, &planned);
  if (status == TW_OK && workspace_bytes) *workspace_bytes = planned.workspace_bytes;
  return status;
}

tw_status select(int32_t target, const tw_problem* problem, int32_t* instances, int32_t capacity,
                 int32_t* count) {
  return guarded([&] {
    required(count) = 0;
    target_at(target);
    for (const int32_t instance : rank_instances(target, problem)) {
      if (*count < capacity) (&required(instances))[(*count)++] = instance;
    }
  });
}

tw_status prepare_instance(int32_t instance) {
  return guarded([&] {
    const AddedKernel* added = find_added(instance);
    prepare(added ? *added : instance_at(instance));
    prepare_tuning();
  });
}

tw_status run(int32_t instance, const tw_problem* problem, void* workspace, size_t workspace_bytes,
              void* stream) {
  return guarded([&] { run_call({instance, problem, workspace, workspace_bytes}, stream); });
}

tw_status launch(const tw_call* calls, int32_t count, const tw_timing* timing, void* stream,
                 double* microseconds) {
  return guarded([&] {
    const double time = run_sequence(&required(calls), count,
                                     timing ? *timing : tw_timing{TW_NO_TIMER, 0, 1, 0}, stream);
    if (microseconds) *microseconds = time;
  });
}

tw_status use_tuning(const char* path) {
  return guarded([&] { load_tuning(path); });
}

tw_status tuning_key_of(int32_t target, const tw_problem* problem, const char** key) {
  return guarded([&] {
    static thread_local std::string text;
    target_at(target);
    const Planner& planner = planner_for(problem);
    text = tuning_key(planner, target, *problem);
    required(key) = text.c_str();
  });
}

tw_status allocate(int32_t target, size_t bytes, void** memory) {
  return guarded([&] {
    void*& result = required(memory);
    result = backend_of(target_at(target).backend).allocate(bytes ? bytes : 1);
  });
}

tw_status release(int32_t target, void* memory) {
  return guarded([&] { backend_of(target_at(target).backend).release(memory); });
}

tw_status allocate_async(int32_t target, size_t bytes, void* stream, void** memory) {
  return guarded([&] {
    void*& result = required(memory);
    result = backend_of(target_at(target).backend).allocate_async(bytes ? bytes : 1, stream);
  });
}

tw_status release_async(int32_t target, void* memory, void* stream) {
  return guarded([&] { backend_of(target_at(target).backend).release_async(memory, stream); });
}

tw_status copy(int32_t target, void* to, const void* from, size_t bytes) {
  return guarded([&] { backend_of(target_at(target).backend).copy(to, from, bytes); });
}

tw_status source(int32_t target, const char* id, tw_source* source) {
  return guarded([&] {
    target_at(target);
    required(source) = source_of(target, &required(id));
  });
}

tw_status steps(const tw_call* call, tw_step_visitor visitor, void* context) {
  return guarded([&] {
    const StepRecorder recorder(required(visitor), context);
    run_call(required(call), nullptr);
  });
}

tw_status add_code(const tw_code* code, int32_t* kernel) {
  return guarded([&] {
    target_at(required(code).target);
    int32_t& number = required(kernel);
    number = add_kernel(*code);
  });
}

tw_status launch_kernel(int32_t kernel, uint32_t blocks, void* const* arguments, int32_t count,
                        void* stream) {
  return guarded([&] {
    const AddedKernel* added = find_added(kernel);
    if (!added) fail(TW_INVALID, "no added kernel %d", kernel);
    launch_foreign(*added, blocks, arguments, count, stream);
  });
}

tw_status assess(int32_t target, const tw_problem* problem, tw_verdict* verdicts) {
  return guarded([&] {
    target_at(target);
    assess_instances(target, problem, &required(verdicts));
  });
}

tw_status description(const tw_problem* problem, const char** result) {
  return guarded([&] {
    static thread_local std::string text;
    const Planner& planner = planner_for(problem);
    text = describe(planner, *problem).c_str();
    required(result) = text.c_str();
  });
}

tw_status shape(const tw_problem* problem, const char* tensor, int64_t* lengths, int32_t* rank) {
  return guarded([&] {
    int32_t& result = required(rank);
    result = declared_shape(required(problem), &required(tensor), &required(lengths));
  });
}

}  // namespace

const tw_library* library() {
  static const tw_library functions{TW_ABI_VERSION,
                                    sizeof(tw_library),
                                    kTable.name,
                                    kBuildId,
                                    kTable.target_count,
                                    kTable.instance_count,
                                    last_error,
                                    target_info,
                                    instance_info,
                                    find,
                                    device_target,
                                    supports,
                                    select,
                                    prepare_instance,
                                    run,
                                    allocate,
                                    release,
                                    copy,
                                    launch,
                                    use_tuning,
                                    tuning_key_of,
                                    source,
                                    steps,
                                    add_code,
                                    launch_kernel,
                                    assess,
                                    description,
                                    shape,
                                    plan,
                                    allocate_async,
                                    release_async,
                                    set_interrupt};
  return &functions;
}

}  // namespace tw::host

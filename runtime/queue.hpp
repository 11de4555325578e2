// Puts kernels on a stream, loading their code on first use.
#pragma once

#include "backend.hpp"

namespace tw::host {

// Loads an instance and its helpers on the current device.
void prepare(const Kernel& instance);

void launch_foreign(const Kernel& kernel, uint32_t blocks, void* const* arguments, int32_t count,
                    void* stream);

// While one exists, this thread's queues report their steps to it in place of taking them.
class StepRecorder {
 public:
  StepRecorder(tw_step_visitor visitor, void* context);
  StepRecorder(const StepRecorder&) = delete;
  ~StepRecorder();

  void report(const tw_step& step) const;

 private:
  tw_step_visitor visitor_;
  void* context_;
};

class Queue {
 public:
  Queue(const Kernel& instance, void* stream);

  template <class Arguments>
  void launch(const Kernel& kernel, int64_t blocks, Arguments& arguments) {
    launch(kernel, blocks, &arguments, sizeof(arguments), arguments.first_block);
  }

  // A large grid goes in pieces, and `first_block` changes before each.
  void launch(const Kernel& kernel, int64_t blocks, void* arguments, size_t bytes,
              long long& first_block);

  void zero(void* memory, size_t bytes);

  Backend& backend() const { return backend_of(instance_); }

  Regions regions;

 private:
  void check_atomics();

  const Kernel& instance_;
  const StepRecorder* recorder_;
  uint64_t context_;
  void* stream_;
  bool has_checked_atomics_ = false;
};

}  // namespace tw::host

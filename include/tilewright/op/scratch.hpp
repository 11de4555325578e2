// Device memory for one call, for a caller who gives no workspace.
#ifndef TILEWRIGHT_OP_SCRATCH_HPP
#define TILEWRIGHT_OP_SCRATCH_HPP

#include "tilewright/error.hpp"

namespace tw::op {

// Taken from the stream's pool and given back in the stream's order, so calls on other streams
// never share it, and a graph can capture it.
class Scratch {
 public:
  Scratch(const tw_library* library, int32_t instance, size_t bytes, void* stream)
      : library_(library), stream_(stream) {
    if (bytes == 0) return;
    tw_instance_info info;
    check(library, library->instance_info(instance, &info));
    target_ = info.target;
    check(library, library->allocate_async(target_, bytes, stream, &memory_));
  }

  Scratch(const Scratch&) = delete;

  // A stream that fails here fails its next call too.
  ~Scratch() {
    if (memory_) library_->release_async(target_, memory_, stream_);
  }

  void* data() const { return memory_; }

 private:
  const tw_library* library_;
  void* stream_;
  int32_t target_ = 0;
  void* memory_ = nullptr;
};

}  // namespace tw::op

#endif

// Stands in for libamdhip64. Every call goes, by name, to the hook that recording_hip.py sets.
#include <cstddef>
#include <cstdint>

extern "C" {
int (*stand_in_hook)(const char* name, const uint64_t* arguments, int count);
}

namespace {

template <class... Arguments>
int forward(const char* name, Arguments... arguments) {
  const uint64_t words[] = {(uint64_t)arguments..., 0};
  return stand_in_hook(name, words, sizeof...(arguments));
}

}  // namespace

extern "C" {

const char* hipGetErrorName(int error) {
  return error == 2 ? "hipErrorOutOfMemory" : "hipErrorUnknown";
}

int hipGetDevice(int* device) { return forward(__func__, device); }
int hipRuntimeGetVersion(int* version) { return forward(__func__, version); }
int hipDeviceSynchronize() { return forward(__func__); }
int hipStreamSynchronize(void* stream) { return forward(__func__, stream); }
int hipMalloc(void** memory, size_t bytes) { return forward(__func__, memory, bytes); }
int hipFree(void* memory) { return forward(__func__, memory); }
int hipModuleLoadData(void** module, const void* image) { return forward(__func__, module, image); }
int hipEventCreate(void** event) { return forward(__func__, event); }
int hipEventRecord(void* event, void* stream) { return forward(__func__, event, stream); }
int hipEventSynchronize(void* event) { return forward(__func__, event); }
int hipEventDestroy(void* event) { return forward(__func__, event); }

int hipMallocAsync(void** memory, size_t bytes, void* stream) {
  return forward(__func__, memory, bytes, stream);
}

int hipFreeAsync(void* memory, void* stream) { return forward(__func__, memory, stream); }

int hipEventElapsedTime(float* milliseconds, void* start, void* stop) {
  return forward(__func__, milliseconds, start, stop);
}

int hipGetDevicePropertiesR0600(void* properties, int device) {
  return forward(__func__, properties, device);
}

int hipPointerGetAttributes(void* attributes, const void* memory) {
  return forward(__func__, attributes, memory);
}

int hipDeviceGetAttribute(int* value, int attribute, int device) {
  return forward(__func__, value, attribute, device);
}

int hipModuleGetFunction(void** function, void* module, const char* name) {
  return forward(__func__, function, module, name);
}

int hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned lds_bytes,
                          void* stream, void** arguments, void** extra) {
  return forward(__func__, function, grid_x, grid_y, grid_z, block_x, block_y, block_z, lds_bytes,
                 stream, arguments, extra);
}

int hipMemsetAsync(void* memory, int value, size_t bytes, void* stream) {
  return forward(__func__, memory, value, bytes, stream);
}

int hipMemcpy(void* to, const void* from, size_t bytes, int kind) {
  return forward(__func__, to, from, bytes, kind);
}

int hipMemcpyAsync(void* to, const void* from, size_t bytes, int kind, void* stream) {
  return forward(__func__, to, from, bytes, kind, stream);
}
}

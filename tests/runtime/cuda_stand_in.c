/* An sm_90 device that runs nothing, and prints each launch's kernel and attributes. The test
 * points every other function of the driver at `succeed`. */
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  const int* attributes; /* an id, padding, then the value */
  unsigned attribute_count;
} LaunchConfig;

int succeed(void) { return 0; }
int cuDeviceGetCount(void) { return 0; }

int cuDeviceGetAttribute(int* value, int attribute) {
  *value = attribute == 75 ? 9 : attribute == 76 ? 0 : 100000; /* the major and minor version */
  return 0;
}

static int is_old(void) { return getenv("STAND_IN_IS_OLD") != NULL; }

int cuDriverGetVersion(int* version) {
  *version = is_old() ? 11080 : 99000;
  return 0;
}

int cuModuleLoadData(void) { return is_old() ? 200 : 0; /* CUDA_ERROR_INVALID_IMAGE */ }

int cuModuleGetFunction(const char** function, void* module, const char* name) {
  (void)module;
  *function = name;
  return 0;
}

int cuLaunchKernelEx(const LaunchConfig* config, const char* function) {
  const int* first = config->attribute_count ? config->attributes : NULL;
  printf("%s %s\n", function, first && first[0] == 6 && first[2] ? "early" : "in order");
  return 0;
}

/* Calls an epilogue through the library's header, with the usual strides and with its own. */
#include <stdio.h>

#include "kernels.h"

static int run(const tw_problem* problem, const float* c) {
  const tw_library* library = kernels_library();
  int32_t instance, count;
  tw_instance_info info;
  if (library->select(0, problem, &instance, 1, &count) ||
      library->run(instance, problem, NULL, 0, NULL) || library->instance_info(instance, &info)) {
    return printf("%s\n", library->last_error());
  }
  return printf("%d: %g %g %g %g\n", info.op == TW_GEMM, c[0], c[1], c[2], c[3]);
}

int main(void) {
  const float a[] = {1, 2}, b[] = {1, 3}, residual[] = {-2, 0.5, 1, 9};
  float c[4] = {-1, -1, -1, -1};
  const tw_gemm gemm = {.problem = {TW_GEMM, TW_F32, TW_F32, 0, 0},
                        .a = a,
                        .b = b,
                        .c = c,
                        .m = 2,
                        .n = 2,
                        .k = 1,
                        .batch = 1,
                        .a_strides = {1, 1, 0},
                        .b_strides = {1, 1, 0},
                        .c_strides = {2, 1, 0},
                        .alpha = 1};
  run(&gemm.problem, c);

  kernels_gemm_with_add_clamp fused = kernels_make_gemm_with_add_clamp(gemm);
  fused.input_limit = 7;
  run(&fused.gemm.problem, c);
  fused.input_residual.data = residual;
  run(&fused.gemm.problem, c);
  fused.input_residual.strides[0] = 1;
  fused.input_residual.strides[1] = 2;
  run(&fused.gemm.problem, c);
  fused.key ^= 1;
  run(&fused.gemm.problem, c);
  return 0;
}

/* Packs a weight and multiplies by it, on an emulated target, whose memory is the host's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

static int run(tw_problem* problem) {
  const tw_library* tw = kernels_library();
  int32_t instance, count;
  tw_status status = tw->select(0, problem, &instance, 1, &count);
  if (status == TW_OK) status = tw->run(instance, problem, NULL, 0, NULL);
  if (status != TW_OK) puts(tw->last_error());
  return status;
}

int main(void) {
  const int8_t data[2][3] = {{1, 2, 3}, {-4, 5, -6}};
  const uint16_t ones[] = {0x3f80, 0x3f80, 0x3f80}, scales[] = {0x3f80, 0x4000}; /* bf16 */

  kernels_pack_weight_problem pack = kernels_pack_weight_defaults(TW_BF16, TW_BF16);
  pack.format = kernels_pack_weight_format_w8a16;
  pack.experts = 1, pack.n = 2, pack.k = 3;
  pack.data = data, pack.data_strides[1] = 3, pack.data_strides[2] = 1;
  pack.scales = scales, pack.scales_strides[1] = 1;
  int64_t shape[TW_MAX_RANK];
  int32_t rank;
  if (kernels_library()->shape(&pack.problem, "packed", shape, &rank) != TW_OK) return 1;
  pack.packed = malloc(shape[1]);
  if (run(&pack.problem)) return 1;

  uint16_t y[2];
  kernels_scaled_gemm_problem product = kernels_scaled_gemm_defaults(TW_BF16, TW_BF16);
  product.format = kernels_scaled_gemm_format_w8a16;
  product.m = 1, product.n = 2, product.k = 3;
  product.x = ones, product.x_strides[1] = 1;
  product.y = y, product.y_strides[1] = 1;
  product.weight = pack.packed;
  memcpy(&product.layout, pack.packed, sizeof(product.layout));
  if (run(&product.problem)) return 1;
  printf("%x %x\n", y[0], y[1]);

  product.layout += 100; /* as if it were packed for NVIDIA */
  return run(&product.problem) != TW_UNSUPPORTED;
}

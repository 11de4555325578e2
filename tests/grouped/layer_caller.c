/* A whole expert layer is one call. Each expert multiplies by a constant, so the result is known.
 */
#include <kernels.h>
#include <stdio.h>
#include <stdlib.h>

enum { ZERO = 0, ONE = 0x3f80, TWO = 0x4000, THIRTY_TWO = 0x4200 }; /* bf16 */

int main(void) {
  const tw_library* lib = kernels_library();
  kernels_moe_problem moe = kernels_moe_defaults(TW_BF16, TW_BF16);
  const uint16_t x[] = {ONE, TWO}, gate_up[] = {THIRTY_TWO, ONE, THIRTY_TWO, TWO},
                 down[] = {ONE, TWO};
  const int32_t ids[] = {1, 0, -1, 0};
  const float weights[] = {0.5f, 0.25f, 9, 1};
  uint16_t y[] = {ZERO, ZERO};
  int32_t instance, count;
  size_t bytes;
  moe.tokens = moe.experts = moe.top_k = 2;
  moe.hidden = moe.intermediate = 1;
  moe.x = x, moe.gate_up = gate_up, moe.down = down, moe.y = y;
  moe.expert_ids = ids, moe.expert_weights = weights;
  moe.x_strides[0] = moe.y_strides[0] = moe.down_strides[0] = moe.gate_up_strides[1] = 1;
  moe.gate_up_strides[0] = moe.expert_ids_strides[0] = moe.expert_weights_strides[0] = 2;
  moe.expert_ids_strides[1] = moe.expert_weights_strides[1] = 1;
  if (lib->select(0, &moe.problem, &instance, 1, &count) ||
      lib->supports(instance, &moe.problem, &bytes) ||
      lib->run(instance, &moe.problem, malloc(bytes), bytes, NULL)) {
    return puts(lib->last_error());
  }
  printf("%x %x\n", y[0], y[1]);
  return 0;
}

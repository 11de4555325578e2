/* With equal scores and a causal mask, each query gets the mean of the values so far. */
#include <kernels.h>
#include <stdio.h>

int main(void) {
  const tw_library* lib = kernels_library();
  kernels_attention_problem call = kernels_attention_defaults(TW_F16, TW_F16);
  const uint16_t zeros[2][8] = {{0}}, v[2][8] = {{0x3c00}, {0x4200}}; /* 1 and 3 */
  uint16_t o[2][8];
  float lse[2];
  int32_t instance, count;
  call.batch = call.heads = call.kv_heads = 1;
  call.seq_q = call.seq_k = 2;
  call.dim_qk = call.dim_v = 8;
  call.q_strides[2] = call.k_strides[2] = call.v_strides[2] = call.o_strides[2] = 8;
  call.q_strides[3] = call.k_strides[3] = call.v_strides[3] = call.o_strides[3] = 1;
  call.q = call.k = zeros, call.v = v, call.o = o, call.lse = lse;
  call.causal = call.return_lse = 1;
  if (lib->select(0, &call.problem, &instance, 1, &count) ||
      lib->run(instance, &call.problem, NULL, 0, NULL)) {
    return puts(lib->last_error());
  }
  printf("%x %x %.3f %.3f\n", o[0][0], o[1][0], lse[0], lse[1]);
  call.kv_heads = 2;
  if (lib->run(instance, &call.problem, NULL, 0, NULL) == TW_INVALID) puts(lib->last_error());
  return 0;
}

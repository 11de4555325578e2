/* A query knows of an optional tensor by its flag, and a call also by its pointer. */
#include <kernels.h>
#include <stdio.h>

int main(void) {
  const tw_library* lib = kernels_library();
  kernels_prefix_dot_problem dot = kernels_prefix_dot_defaults(TW_F32, TW_F32);
  _Alignas(16) float x[] = {1, 2, 3, 4, 5, 6}, y[2], workspace[16];
  const unsigned char twos[] = {0x48, 0x48, 0x48}; /* FNUZ */
  const int32_t length = 2;
  const char* text;
  int32_t instance, count;
  dot.rows = 2;
  dot.columns = dot.x_strides[1] = 3;
  dot.x_strides[2] = dot.y_strides[1] = dot.has_codes = 1;
  dot.problem.splits = 2;
  if (lib->describe(&dot.problem, &text) || lib->select(0, &dot.problem, &instance, 1, &count)) {
    return puts(lib->last_error());
  }
  puts(text);
  dot.x = x, dot.y = y, dot.length = &length, dot.has_codes = 0;
  for (int with_codes = 0; with_codes < 2; ++with_codes) {
    dot.codes = with_codes ? twos : NULL;
    if (lib->run(instance, &dot.problem, workspace, sizeof(workspace), NULL)) {
      return puts(lib->last_error());
    }
    printf("%g %g\n", y[0], y[1]);
  }
  return 0;
}

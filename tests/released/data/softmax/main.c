/* The softmax through the C interface. Its problem struct comes from the family's `arguments`. */
#include <math.h>
#include <softmax_kernels.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 5, COLUMNS = 300 };

#define CHECK(call)                                        \
  if (library->call != TW_OK) {                            \
    fprintf(stderr, "error: %s\n", library->last_error()); \
    exit(1);                                               \
  }

int main(void) {
  static float x[ROWS][COLUMNS], y[ROWS][COLUMNS];
  for (int i = 0; i < ROWS * COLUMNS; ++i) x[i / COLUMNS][i % COLUMNS] = i * 7 % 23;

  const tw_library* library = softmax_kernels_library();
  tw_target_info first;
  int32_t target, instance, count;
  void *device_x, *device_y;
  CHECK(target_info(0, &first));
  CHECK(device_target(first.backend, &target));
  CHECK(allocate(target, sizeof(x), &device_x));
  CHECK(allocate(target, sizeof(y), &device_y));
  CHECK(copy(target, device_x, x, sizeof(x)));

  softmax_kernels_softmax_problem softmax = softmax_kernels_softmax_defaults(TW_F32, TW_F32);
  softmax.x = device_x;
  softmax.y = device_y;
  softmax.rows = ROWS;
  softmax.columns = COLUMNS;
  softmax.x_strides[0] = COLUMNS;
  softmax.x_strides[1] = 1;
  softmax.scale = 0.5;
  CHECK(select(target, &softmax.problem, &instance, 1, &count));
  CHECK(run(instance, &softmax.problem, NULL, 0, NULL));
  CHECK(copy(target, y, device_y, sizeof(y)));
  CHECK(release(target, device_x));
  CHECK(release(target, device_y));

  int wrong = 0;
  for (int row = 0; row < ROWS; ++row) {
    double sum = 0;
    for (int column = 0; column < COLUMNS; ++column) sum += exp(0.5 * x[row][column]);
    for (int column = 0; column < COLUMNS; ++column) {
      wrong += !(fabs(y[row][column] * sum / exp(0.5 * x[row][column]) - 1) < 1e-5);
    }
  }
  tw_instance_info info;
  CHECK(instance_info(instance, &info));
  printf("%s: %d wrong values\n", info.id, wrong);
  return wrong != 0;
}

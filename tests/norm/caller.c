/* RMS norm and its gradient through the C interface, on an emulated target. */
#include <kernels.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 50, COLUMNS = 300 };

#define CHECK(call)                                        \
  if (library->call != TW_OK) {                            \
    fprintf(stderr, "error: %s\n", library->last_error()); \
    exit(1);                                               \
  }

static void run(const tw_problem* problem) {
  const tw_library* library = kernels_library();
  int32_t instance, count;
  size_t bytes;
  CHECK(select(0, problem, &instance, 1, &count));
  CHECK(supports(instance, problem, &bytes));
  void* workspace = malloc(bytes);
  CHECK(run(instance, problem, workspace, bytes, NULL));
  free(workspace);
}

static void set_dense(int64_t* strides) { strides[2] = COLUMNS, strides[3] = 1; }

int main(void) {
  static float x[ROWS][COLUMNS], y[ROWS][COLUMNS], dx[ROWS][COLUMNS], dweight[COLUMNS];
  for (int i = 0; i < ROWS * COLUMNS; ++i) x[i / COLUMNS][i % COLUMNS] = i * 7 % 23 - 9;

  kernels_rms_norm_problem forward = kernels_rms_norm_defaults(TW_F32, TW_F32);
  forward.x = x, forward.y = y;
  forward.rows = ROWS, forward.columns = COLUMNS;
  set_dense(forward.x_strides), set_dense(forward.y_strides);
  run(&forward.problem);

  kernels_rms_norm_bwd_problem backward = kernels_rms_norm_bwd_defaults(TW_F32, TW_F32);
  backward.dy = y, backward.x = x, backward.dx = dx, backward.dweight = dweight;
  backward.rows = ROWS, backward.columns = COLUMNS;
  set_dense(backward.dy_strides), set_dense(backward.x_strides), set_dense(backward.dx_strides);
  backward.dweight_strides[0] = 1;
  run(&backward.problem);

  /* With dy = y, the loss is half of y's sum of squares, which no change of x can alter. */
  static double column_squares[COLUMNS];
  int wrong = 0;
  for (int row = 0; row < ROWS; ++row) {
    double squares = 0;
    for (int column = 0; column < COLUMNS; ++column) squares += x[row][column] * x[row][column];
    for (int column = 0; column < COLUMNS; ++column) {
      const double normal = x[row][column] / sqrt(squares / COLUMNS + 1e-6);
      wrong += !(fabs(y[row][column] - normal) < 1e-5) + !(fabs(dx[row][column]) < 1e-6);
      column_squares[column] += normal * normal;
    }
  }
  for (int i = 0; i < COLUMNS; ++i) wrong += !(fabs(dweight[i] / column_squares[i] - 1) < 1e-5);
  printf("%d wrong values\n", wrong);
  return wrong != 0;
}

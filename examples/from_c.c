// Treadle from C99: a compiled layer on tensors, and a flat launcher on plain arrays. It checks its
// own results. The one argument is the device, by default "auto".
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <treadle/treadle.h>

enum { rows = 4, inputs = 3, outputs = 2 };

static void check(treadle_status status) {
  if (status == TREADLE_OK) return;
  fprintf(stderr, "%s\n", treadle_last_error());
  exit(1);
}

static void expect(int holds, const char* claim) {
  printf("%s: %s\n", holds ? "ok" : "WRONG", claim);
  if (!holds) exit(1);
}

/// relu(x @ weight), which the library fuses into one kernel.
static treadle_status layer(void* weight, treadle_tensor* const* x, treadle_tensor** result) {
  treadle_tensor* product = NULL;
  treadle_status status = treadle_matmul(x[0], weight, &product);
  if (status == TREADLE_OK) status = treadle_relu(product, result);
  treadle_tensor_release(product);
  return status;
}

static void run_layer(treadle_device* device) {
  const float x_values[rows][inputs] = {{1, 2, 3}, {-1, 0, 1}, {4, -5, 6}, {0, 0, -2}};
  const float weights[inputs][outputs] = {{1, -1}, {0.5f, 2}, {2, 0.25f}};
  treadle_tensor *x = NULL, *weight = NULL, *y = NULL, *misfit = NULL;
  check(treadle_from_host(x_values, (int64_t[]){rows, inputs}, 2, TREADLE_FLOAT32, device, &x));
  check(treadle_from_host(weights, (int64_t[]){inputs, outputs}, 2, TREADLE_FLOAT32, device,
                          &weight));

  treadle_compiled* compiled = NULL;
  float got[rows][outputs];
  check(treadle_compile(layer, weight, 1, 1, &compiled));
  check(treadle_compiled_call(compiled, &x, &y));
  check(treadle_read(y, TREADLE_FLOAT32, got, rows * outputs));

  int wrong = 0;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < outputs; ++column) {
      float sum = 0;
      for (int i = 0; i < inputs; ++i) sum += x_values[row][i] * weights[i][column];
      wrong += got[row][column] != fmaxf(sum, 0);
    }
  }
  expect(wrong == 0, "the layer matches a plain loop");
  expect(treadle_matmul(weight, x, &misfit) == TREADLE_SHAPE_ERROR, "a misfit is refused");
  printf("    %s\n", treadle_last_error());

  treadle_compiled_release(compiled);
  treadle_tensor_release(y);
  treadle_tensor_release(weight);
  treadle_tensor_release(x);
}

static void run_flat_launcher(void) {
  float values[] = {-2, 0, 2};
  check(treadle_flat_sigmoid(TREADLE_FLOAT32, values, values, 3, NULL));
  expect(fabsf(values[0] - 1 / (1 + expf(2))) < 1e-6f, "sigmoid ran on the program's own array");
}

int main(int argc, char** argv) {
  treadle_device* device = NULL;
  const char* name = NULL;
  check(treadle_device_find(argc > 1 ? argv[1] : "auto", &device));
  check(treadle_device_name(device, &name));
  printf("On %s\n", name);
  run_layer(device);
  run_flat_launcher();
  return 0;
}

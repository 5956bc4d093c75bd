/* Calls kernels from several threads while the thread count changes, for ThreadSanitizer to watch. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "racing.h"

enum { CALLERS = 4, ROUNDS = 12, ROWS = 96, COLUMNS = 2048, COUNT = ROWS * COLUMNS };

static float input[COUNT], expected[3][COUNT];

static ow_tensor matrix(float *data) { return (ow_tensor){data, OW_FLOAT32, 2, {ROWS, COLUMNS}}; }

static int call(int which, float *result, ow_error *error) {
  ow_tensor x = matrix(input), out = matrix(result);
  if (which == 0) return racing_smooth(&x, &out, error);
  if (which == 1) return racing_smooth_grad(&x, &x, &out, error);
  return racing_bounded(&x, 1000, &out, error);
}

static void fail(const char *what, const ow_error *error) {
  fprintf(stderr, "%s: %s\n", what, error->message);
  exit(1);
}

static void *caller(void *number) {
  float *result = malloc(sizeof input);
  ow_error error = {0, ""};
  for (int round = 0; round < ROUNDS; round++) {
    const int turn = round + *(int *)number, which = turn % 3;
    ow_set_num_threads(2 + turn % 5);
    if (call(which, result, &error)) fail("a call failed", &error);
    if (memcmp(result, expected[which], sizeof input)) fail("a result differs from that of one thread", &error);
    /* Every task of this call fails, and all of them try to report it. */
    ow_tensor x = matrix(input), out = matrix(result);
    if (racing_bounded(&x, 3, &out, &error) != OW_VALUE_ERROR || !strstr(error.message, "too large"))
      fail("an assert was lost", &error);
  }
  free(result);
  return NULL;
}

int main(void) {
  ow_error error = {0, ""};
  for (int i = 0; i < COUNT; i++) input[i] = (float)(i % 97) / 7;
  ow_set_num_threads(1);
  for (int which = 0; which < 3; which++)
    if (call(which, expected[which], &error)) fail("a call failed", &error);
  pthread_t threads[CALLERS];
  int numbers[CALLERS];
  for (int i = 0; i < CALLERS; i++) {
    numbers[i] = i;
    if (pthread_create(&threads[i], NULL, caller, &numbers[i])) return 1;
  }
  for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], NULL);
  return 0;
}

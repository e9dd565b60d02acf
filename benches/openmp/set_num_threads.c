/* Row sums in a library routine that splits its work by omp_get_max_threads. Each
 * thread first calls omp_set_num_threads with its own value inside the parallel
 * loop, so the runtime has to keep a separate setting for every thread. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "set_num_threads"
enum { TEAMS = 132, THREADS = 128, ROWS = TEAMS * THREADS, WIDTH = 32, MOST = 4 };
enum { N_IN = ROWS * WIDTH, N_OUT = 2 * ROWS };

#pragma omp declare target
/* Writes the sum and the number of parts it was split into. */
static void row_sum(const double *row, double *result) {
  double partial[MOST];
  const int parts = omp_get_max_threads();
  result[0] = 0;
  result[1] = parts;
  if (parts > MOST)
    return;
#pragma omp parallel for firstprivate(row, parts)
  for (int p = 0; p < parts; p++) {
    partial[p] = 0;
    for (int k = p; k < WIDTH; k += parts)
      partial[p] += row[k];
  }
  for (int p = 0; p < parts; p++)
    result[0] += partial[p];
}
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int r = 0; r < ROWS; r++) {
    if (r == 0)
      on_device = !omp_is_initial_device();
    omp_set_num_threads(1 + r % MOST);
    row_sum(in + r * WIDTH, out + 2 * r);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int r = 0; r < ROWS; r++) {
    for (int k = 0; k < WIDTH; k++)
      want[2 * r] += in[r * WIDTH + k];
    want[2 * r + 1] = 1 + r % MOST;
  }
}

#include "workload_main.h"

/* Rows of a sparse matrix, of 1 to 32 entries. Each thread gathers its row into a variable-length
 * array and hands that to a norm chosen at run time, so the lanes of a warp ask for unequal sizes. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "thread_vla"
enum { TEAMS = 132, THREADS = 256, ROWS = 3 * TEAMS * THREADS, LONGEST = 32 };
enum { N_IN = ROWS + LONGEST, N_OUT = ROWS };

#pragma omp declare target
static double sum_of_squares(const double *row, int length) {
  double sum = 0;
  for (int k = 0; k < length; k++)
    sum += row[k] * row[k];
  return sum;
}

double (*norm)(const double *, int) = sum_of_squares;

static double row_norm(const double *entries, int length) {
  double row[length];
#pragma omp parallel for firstprivate(entries, length)
  for (int k = 0; k < length; k++)
    row[k] = entries[k] - k;
  return norm(row, length);
}
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int r = 0; r < ROWS; r++) {
    if (r == 0)
      on_device = !omp_is_initial_device();
    out[r] = row_norm(in + r, 1 + (int)in[r] % LONGEST);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int r = 0; r < ROWS; r++)
    for (int k = 0; k <= (int)in[r] % LONGEST; k++)
      want[r] += (in[r + k] - k) * (in[r + k] - k);
}

#include "workload_main.h"

/* Column physics with a 1 KiB profile per thread, passed to a scheme through a
 * function pointer. With the whole grid resident, up to 132 MiB of profiles are
 * alive at once, far more than a small fixed device heap holds. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "large_footprint"
enum { TEAMS = 1056, THREADS = 128, COLUMNS = TEAMS * THREADS, LEVELS = 128 };
enum { N_IN = COLUMNS + LEVELS, N_OUT = COLUMNS };

#pragma omp declare target
static void accumulate_down(double *profile) {
  for (int k = 1; k < LEVELS; k++)
    profile[k] += profile[k - 1];
}

static void accumulate_up(double *profile) {
  for (int k = LEVELS - 2; k >= 0; k--)
    profile[k] += profile[k + 1];
}

void (*schemes[2])(double *) = {accumulate_down, accumulate_up};

#ifdef PREALLOCATED /* the same kernel with no allocation, as a floor */
static double profiles[COLUMNS][LEVELS];
#endif

static double column_total(const double *source, int scheme) {
#ifdef PREALLOCATED
  double *profile = profiles[omp_get_team_num() * THREADS + omp_get_thread_num()];
#else
  double profile[LEVELS];
#endif
  double total = 0;
  for (int k = 0; k < LEVELS; k++)
    profile[k] = source[k];
  schemes[scheme](profile);
  for (int k = 0; k < LEVELS; k++)
    total += profile[k];
  return total;
}
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int c = 0; c < COLUMNS; c++) {
    if (c == 0)
      on_device = !omp_is_initial_device();
    out[c] = column_total(in + c, c / 512 % 2);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int c = 0; c < COLUMNS; c++)
    for (int k = 0; k < LEVELS; k++)
      want[c] += in[c + k] * (c / 512 % 2 ? k + 1 : LEVELS - k);
}

#include "workload_main.h"

/* Vertical diffusion over ocean columns of uneven depth. Each team declares a
 * variable-length array sized by its column (8 to 518 levels) and shares it with
 * two inner parallel loops. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "team_vla"
enum { TEAMS = 1056, THREADS = 128, COLUMNS = 4 * TEAMS, MAX_LEVELS = 520 };
enum { N_IN = COLUMNS * MAX_LEVELS, N_OUT = N_IN };

#pragma omp declare target
static void diffuse(const double *t, double *next, int levels) {
  double flux[levels + 1];
#pragma omp parallel for firstprivate(t, levels)
  for (int k = 0; k <= levels; k++)
    flux[k] = k == 0 || k == levels ? 0 : t[k] - t[k - 1];
#pragma omp parallel for firstprivate(t, next, levels)
  for (int k = 0; k < MAX_LEVELS; k++)
    next[k] = k < levels ? t[k] + 0.25 * (flux[k + 1] - flux[k]) : 0;
}
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute num_teams(teams) thread_limit(threads)     \
    map(tofrom : on_device)
  for (int c = 0; c < COLUMNS; c++) {
    if (c == 0)
      on_device = !omp_is_initial_device();
    const double *t = in + c * MAX_LEVELS;
    diffuse(t, out + c * MAX_LEVELS, 8 + 2 * (int)t[MAX_LEVELS - 1]);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int c = 0; c < COLUMNS; c++) {
    const double *t = in + c * MAX_LEVELS;
    const int levels = 8 + 2 * (int)t[MAX_LEVELS - 1];
    for (int k = 0; k < levels; k++) {
      const double above = t[k > 0 ? k - 1 : k];
      const double below = t[k < levels - 1 ? k + 1 : k];
      want[c * MAX_LEVELS + k] = 0.5 * t[k] + 0.25 * (above + below);
    }
  }
}

#include "workload_main.h"

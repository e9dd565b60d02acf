/* Finite-element style operators, picked per element from a table. Each keeps a
 * fixed-size scratch tile that the team's main thread declares and two inner
 * parallel loops share. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "team_scratch"
enum { TEAMS = 1056, THREADS = 128, P = 16, TILE = P * P, ELEMS = 8 * TEAMS };
enum { N_IN = ELEMS * TILE, N_OUT = N_IN };

#pragma omp declare target
static void smooth(const double *u, double *v) {
  double tile[TILE];
#pragma omp parallel for firstprivate(u)
  for (int k = 0; k < TILE; k++)
    tile[k] = u[k] + u[k / P * P + (k + 1) % P];
#pragma omp parallel for firstprivate(v)
  for (int k = 0; k < TILE; k++)
    v[k] = tile[k] + tile[(k + P) % TILE];
}

static void cross_derivative(const double *u, double *v) {
  double tile[TILE];
#pragma omp parallel for firstprivate(u)
  for (int k = 0; k < TILE; k++)
    tile[k] = u[k] - u[k / P * P + (k + 1) % P];
#pragma omp parallel for firstprivate(v)
  for (int k = 0; k < TILE; k++)
    v[k] = tile[k] - tile[(k + P) % TILE];
}

void (*operators[2])(const double *, double *) = {smooth, cross_derivative};
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute num_teams(teams) thread_limit(threads)     \
    map(tofrom : on_device)
  for (int e = 0; e < ELEMS; e++) {
    if (e == 0)
      on_device = !omp_is_initial_device();
    operators[e % 3 == 0](in + e * TILE, out + e * TILE);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int i = 0; i < N_OUT; i++) {
    const int e = i / TILE, r = i % TILE / P, c = i % P;
    for (int dr = 0; dr < 2; dr++)
      for (int dc = 0; dc < 2; dc++)
        want[i] += (e % 3 == 0 && dr != dc ? -1 : 1) *
                   in[e * TILE + (r + dr) % P * P + (c + dc) % P];
  }
}

#include "workload_main.h"

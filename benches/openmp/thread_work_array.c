/* A material-point update. Every thread fills a small work array and hands it to
 * a material model through a function pointer, so the compiler cannot prove that
 * the array stays private to the thread. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "thread_work_array"
enum { TEAMS = 264, THREADS = 128, POINTS = 4 * TEAMS * THREADS, COMPS = 6 };
enum { N_IN = POINTS * COMPS, N_OUT = POINTS };

#pragma omp declare target
static void elastic(double *s) {
  const double trace = s[0] + s[1] + s[2];
  for (int c = 0; c < COMPS; c++)
    s[c] = 2 * s[c] + (c < 3 ? trace : 0);
}

static void capped(double *s) {
  for (int c = 0; c < COMPS; c++)
    s[c] = s[c] > 100 ? 100 : s[c];
}

void (*models[2])(double *) = {elastic, capped};

static double strain_energy(const double *strain, int material) {
  double stress[COMPS], energy = 0;
  for (int c = 0; c < COMPS; c++)
    stress[c] = strain[c];
  models[material](stress);
  for (int c = 0; c < COMPS; c++)
    energy += stress[c] * strain[c];
  return energy;
}
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int p = 0; p < POINTS; p++) {
    if (p == 0)
      on_device = !omp_is_initial_device();
    out[p] = strain_energy(in + p * COMPS, p / 1000 % 2);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int p = 0; p < POINTS; p++) {
    const double *e = in + p * COMPS, trace = e[0] + e[1] + e[2];
    const int is_capped = p / 1000 % 2;
    want[p] = is_capped ? 0 : trace * trace;
    for (int c = 0; c < COMPS; c++)
      want[p] += e[c] * (is_capped ? (e[c] < 100 ? e[c] : 100) : 2 * e[c]);
  }
}

#include "workload_main.h"

/* Quadrature by recursive bisection. Each call keeps its interval's samples in a local that a
 * function chosen at run time fills in. Threads recurse to different depths, so warps diverge. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "divergent_recursion"
enum { TEAMS = 264, THREADS = 128, CELLS = TEAMS * THREADS, DEPTHS = 4 };
enum { N_IN = CELLS, N_OUT = CELLS };

#pragma omp declare target
static void sample_square(double *samples, double from, double to) {
  for (int k = 0; k < 3; k++) {
    const double x = from + 0.5 * k * (to - from);
    samples[k] = x * x;
  }
}

void (*sample)(double *, double, double) = sample_square;

/* The mean of Simpson's rule over the interval and over its halves. */
static double integrate(double from, double to, int depth) {
  double samples[3], halves = 0;
  const double middle = 0.5 * (from + to);
  sample(samples, from, to);
  if (depth > 0)
    halves = integrate(from, middle, depth - 1) + integrate(middle, to, depth - 1);
  const double whole = (to - from) / 6 * (samples[0] + 4 * samples[1] + samples[2]);
  return depth > 0 ? 0.5 * (whole + halves) : whole;
}
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int c = 0; c < CELLS; c++) {
    if (c == 0)
      on_device = !omp_is_initial_device();
    out[c] = integrate(0, in[c], (int)in[c] % DEPTHS);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int c = 0; c < CELLS; c++)
    want[c] = in[c] * in[c] * in[c] / 3;
}

#include "workload_main.h"

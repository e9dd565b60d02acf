/* A median filter with a window chosen per sample. Every thread takes a sorting
 * workspace of 3 to 17 values from omp_alloc with the default allocator and
 * returns it with omp_free. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#pragma omp requires dynamic_allocators

#define NAME "omp_alloc_workspace"
enum { TEAMS = 264, THREADS = 128, SAMPLES = 4 * TEAMS * THREADS, WIDEST = 17 };
enum { N_IN = SAMPLES + WIDEST, N_OUT = SAMPLES };

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int i = 0; i < SAMPLES; i++) {
    if (i == 0)
      on_device = !omp_is_initial_device();
    const int n = 3 + 2 * ((int)in[i] % 8);
    double *sorted = (double *)omp_alloc(n * sizeof *sorted, omp_default_mem_alloc);
    if (!sorted)
      continue; /* shows up as a missing result */
    for (int k = 0; k < n; k++) {
      int at = k;
      for (; at > 0 && sorted[at - 1] > in[i + k]; at--)
        sorted[at] = sorted[at - 1];
      sorted[at] = in[i + k];
    }
    out[i] = sorted[n / 2];
    omp_free(sorted, omp_default_mem_alloc);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int i = 0; i < SAMPLES; i++) {
    const int n = 3 + 2 * ((int)in[i] % 8);
    for (int a = 0; a < n; a++) {
      int less = 0, more = 0;
      for (int b = 0; b < n; b++) {
        less += in[i + b] < in[i + a];
        more += in[i + b] > in[i + a];
      }
      if (less <= n / 2 && more <= n / 2)
        want[i] = in[i + a];
    }
  }
}

#include "workload_main.h"

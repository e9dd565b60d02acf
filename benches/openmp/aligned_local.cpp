// Every thread declares a 12-byte local, then an alignas(64) packet, and
// passes both to a kernel chosen at run time. The kernel refuses a packet whose
// address is not a multiple of 64, which makes the result wrong.
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "aligned_local"
enum { TEAMS = 264, THREADS = 128, SITES = 2 * TEAMS * THREADS, LANES = 8 };
enum { N_IN = SITES * LANES, N_OUT = SITES };

struct alignas(64) Packet {
  double lane[LANES];
};

#pragma omp declare target
// Takes void * so that the compiler cannot assume the alignment under test.
static double weighted_sum(const void *packet, const int *weights) {
  if (reinterpret_cast<uintptr_t>(packet) % alignof(Packet) != 0)
    return -1;
  double sum = 0;
  for (int l = 0; l < LANES; l++)
    sum += weights[l % 3] * static_cast<const Packet *>(packet)->lane[l];
  return sum;
}

double (*site_kernel)(const void *, const int *) = weighted_sum;

static double gather_and_apply(const double *field, int site, const int *weights) {
  Packet packet;
  for (int l = 0; l < LANES; l++)
    packet.lane[l] = field[l * SITES + site];
  return site_kernel(&packet, weights);
}

static double evaluate(const double *field, int site) {
  int weights[3] = {1, 2, site % 5};
  return gather_and_apply(field, site, weights);
}
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int s = 0; s < SITES; s++) {
    if (s == 0)
      on_device = !omp_is_initial_device();
    out[s] = evaluate(in, s);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int l = 0; l < LANES; l++)
    for (int s = 0; s < SITES; s++)
      want[s] += (l % 3 == 2 ? s % 5 : l % 3 + 1) * in[l * SITES + s];
}

#include "workload_main.h"

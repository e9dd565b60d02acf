/* Per-cell particle lists built with malloc in one kernel, summed in a second and
 * freed in a third, by threads other than those that allocated them. The time
 * covers all three kernels. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "list_across_kernels"
enum { TEAMS = 132, THREADS = 128, CELLS = TEAMS * THREADS, SLOTS = 8 };
enum { N_IN = CELLS * SLOTS, N_OUT = CELLS };

struct particle {
  struct particle *next;
  double mass;
};

#pragma omp declare target
struct particle *heads[CELLS];
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int c = 0; c < CELLS; c++) {
    if (c == 0)
      on_device = !omp_is_initial_device();
    struct particle *head = NULL;
    for (int s = 0; s < SLOTS; s++) {
      if (in[c * SLOTS + s] < 128)
        continue;
      struct particle *p = (struct particle *)malloc(sizeof *p);
      if (!p)
        break; /* shows up as a wrong sum */
      p->mass = in[c * SLOTS + s];
      p->next = head;
      head = p;
    }
    heads[c] = head;
  }

#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads)
  for (int c = 0; c < CELLS; c++) {
    double sum = 0;
    for (const struct particle *p = heads[c]; p; p = p->next)
      sum = 2 * sum + p->mass;
    out[c] = sum;
  }

#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads)
  for (int c = 0; c < CELLS; c++)
    for (struct particle *p = heads[CELLS - 1 - c], *next; p; p = next) {
      next = p->next;
      free(p);
    }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int c = 0; c < CELLS; c++)
    for (int s = SLOTS - 1; s >= 0; s--)
      if (in[c * SLOTS + s] >= 128)
        want[c] = 2 * want[c] + in[c * SLOTS + s];
}

#include "workload_main.h"

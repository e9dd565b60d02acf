/* What growing costs, up to most of the GPU, and whether the program then gets that memory back. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <warpstack.h>

enum { TEAMS = 128, THREADS = 256, ALL = TEAMS * THREADS };
static const size_t GIB = 1 << 30;

#pragma omp declare target
char *blocks[ALL];
#pragma omp end declare target

/* Each thread allocates its share of `bytes`, and a second kernel frees it. */
static int allocate(size_t bytes) {
  const size_t share = bytes / ALL;
  int wrong = 0;
#pragma omp target teams distribute parallel for num_teams(TEAMS) thread_limit(THREADS)
  for (int i = 0; i < ALL; i++)
    if ((blocks[i] = malloc(share)))
      blocks[i][0] = blocks[i][share - 1] = i;
#pragma omp target teams distribute parallel for reduction(+ : wrong)
  for (int i = 0; i < ALL; i++) {
    wrong += !blocks[i] || blocks[i][0] != (char)i || blocks[i][share - 1] != (char)i;
    free(blocks[i]);
  }
  return !wrong;
}

/* Each thread has a frame of its share, and its team's are all live together. */
static int push(size_t bytes) {
  const size_t share = bytes / ALL;
  int wrong = 0;
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) reduction(+ : wrong)
#pragma omp parallel reduction(+ : wrong)
  {
    volatile char *frame = warpstack_push(share, 0);
    frame[0] = frame[share - 1] = omp_get_thread_num();
#pragma omp barrier
    wrong += frame[0] != (char)omp_get_thread_num() || frame[share - 1] != frame[0];
    warpstack_pop((void *)frame);
  }
  return !wrong;
}

static int allocate_from_host(size_t bytes) {
  void *memory = omp_target_alloc(bytes, omp_get_default_device());
  omp_target_free(memory, omp_get_default_device());
  return memory != NULL;
}

static int release(size_t unused) { return warpstack_release(), 1; }

static void measure(const char *name, int (*work)(size_t), size_t bytes) {
  const double start = omp_get_wtime();
  const int ok = work(bytes);
  printf("%s %s ms=%.3f\n", name, ok ? "ok" : "FAIL", 1e3 * (omp_get_wtime() - start));
  fflush(stdout);
}

int main(void) {
  warpstack_stats stats;
#pragma omp target map(from : stats)
  warpstack_heap_stats(&stats);
  const size_t gpu = stats.Limit / GIB * GIB;
  allocate(16 * ALL), push(16 * ALL);
  measure("malloc_8g_growing", allocate, 8 * GIB);
  measure("malloc_8g_warm", allocate, 8 * GIB);
  measure("release_8g", release, 0);
  measure("push_a_quarter_of_the_gpu", push, gpu / 4);
  measure("malloc_three_quarters", allocate, gpu / 4 * 3);
  measure("then_omp_target_alloc_of_95_percent", allocate_from_host, gpu / 100 * 95);
}

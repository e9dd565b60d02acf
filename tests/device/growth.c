/* The heap grows while the host's threads are in each of libomptarget's blocking calls. */
#include "check.h"
#include <sys/wait.h>
#include <unistd.h>
#include <warpstack.h>

enum { THREADS = 4096, BLOCK_BYTES = 128 << 10, MIB = 1 << 20, HOSTS = 4 };
static const size_t GROWN = (size_t)THREADS * BLOCK_BYTES;

#pragma omp declare target
static void take(int **blocks, int i) {
  CHECK((blocks[i] = malloc(BLOCK_BYTES)));
  blocks[i][0] = blocks[i][BLOCK_BYTES / sizeof(int) - 1] = i;
}
#pragma omp end declare target

static void give_back(int **blocks) {
#pragma omp target teams distribute parallel for map(to : blocks[0 : THREADS])
  for (int i = 0; i < THREADS; i++) {
    CHECK(blocks[i][0] == i && blocks[i][BLOCK_BYTES / sizeof(int) - 1] == i);
    free(blocks[i]);
  }
}

/* The launching thread waits in a copy to the host. */
static void grow_and_free(void) {
  int *blocks[THREADS];
#pragma omp target teams distribute parallel for map(from : blocks)
  for (int i = 0; i < THREADS; i++)
    take(blocks, i);
  give_back(blocks);
}

static warpstack_stats stats(void) {
  warpstack_stats stats;
#pragma omp target map(from : stats)
  warpstack_heap_stats(&stats);
  return stats;
}

static void expect_release(void) {
  CHECK(stats().PeakReserved > GROWN && stats().LiveBlocks == 0);
  warpstack_release();
#ifdef NO_RECLAIM
  CHECK(stats().Reserved > GROWN);
#else
  CHECK(stats().Reserved == 48 * MIB);
#endif
}

/* A kernel grows the heap while this thread allocates, copies and frees. */
static void grow_behind_other_calls(void) {
  static int *blocks[THREADS];
  static char data[4 * MIB];
#pragma omp target teams distribute parallel for map(from : blocks) nowait
  for (int i = 0; i < THREADS; i++)
    take(blocks, i);
  for (int round = 0; round < 20; round++) {
    void *memory = omp_target_alloc(sizeof data, 0);
    CHECK(!omp_target_memcpy(memory, data, sizeof data, 0, 0, 0, omp_get_initial_device()));
    CHECK(!omp_target_memcpy(data, memory, sizeof data, 0, 0, omp_get_initial_device(), 0));
    omp_target_free(memory, 0);
  }
#pragma omp taskwait
  give_back(blocks);
}

static pid_t parent;

/* This runs after the service has stopped its threads. */
static void grow_at_exit(void) {
  if (getpid() == parent)
    grow_and_free();
}

int main(void) {
  parent = getpid();
  atexit(grow_at_exit);
  CHECK(stats().GrowthSteps == 0);
  grow_and_free();
  expect_release();
  /* After a `nowait` region, libomp makes a child's exit wait for threads that it does not have. */
  if (!fork())
    exit(0);
  wait(NULL);
  grow_behind_other_calls();
  expect_release();
#pragma omp parallel num_threads(HOSTS)
  for (int round = 0; round < 3; round++) {
    grow_and_free();
    warpstack_release();
  }
  /* The figures at exit show this one. */
  void *leaked;
#pragma omp target map(from : leaked)
  leaked = malloc(100);
  CHECK(leaked);
}

/* Prints a digest of the order in which threads ran, and of the blocks that the heap gave them. */
#include "../device/check.h"

enum { TEAMS = 12, THREADS = 96, ALL = TEAMS * THREADS };

int main(void) {
  static char *blocks[ALL];
  int order[ALL], next = 0;
#pragma omp target teams distribute parallel for num_teams(TEAMS) thread_limit(THREADS)            \
    map(blocks, order, next)
  for (int i = 0; i < ALL; i++) {
    blocks[i] = malloc(16 + i % 3 * 500);
    order[__atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)] = i;
  }
  uint64_t digest = 0;
  for (int i = 0; i < ALL; i++)
    digest = (digest * 31 + order[i]) * 31 + (blocks[i] - blocks[0]);
  printf("%lx\n", digest);
}

/* Each argument names a way to go wrong. All but "null" must end the program with a message. */
#include "check.h"
#include <warpstack.h>

enum { THREADS = 4096 };

/* Every thread allocates until it is refused, and the heap serves as much again afterwards. */
static void malloc_gives_null(void) {
  static void *lists[THREADS];
  long counts[2] = {0, 0};
#pragma omp target data map(lists)
  for (int round = 0; round < 2; round++) {
    long count = 0;
#pragma omp target teams distribute parallel for reduction(+ : count)
    for (int i = 0; i < THREADS; i++)
      for (void **block; (block = malloc(16384)); count++) {
        *block = lists[i];
        lists[i] = block;
      }
#pragma omp target teams distribute parallel for
    for (int i = 0; i < THREADS; i++)
      for (void **block; (block = lists[i]); free(block))
        lists[i] = *block;
    counts[round] = count;
  }
  CHECK(counts[0] > THREADS && counts[1] == counts[0]);
}

int main(int count, char **arguments) {
  const char *const names[] = {"push", "overflow", "pop", "double-free", "interior-free", "overrun", "assert",
                               "error", "abort-fallback", "block-overrun", "frame-left"};
  if (!strcmp(arguments[1], "null"))
    return malloc_gives_null(), 0;
  int way = 0;
  while (strcmp(arguments[1], names[way]))
    way++;
  static char *blocks[THREADS];
#pragma omp target teams distribute parallel for map(from : blocks)
  for (int i = 0; i < THREADS; i++)
    blocks[i] = malloc(64);
#pragma omp target teams distribute parallel for map(to : blocks)
  for (int i = 0; i < THREADS; i++) {
    char *volatile frame = warpstack_push(40, 1), *volatile block = blocks[i];
    while (way == 0)
      warpstack_push(1 << 20, 0);
    if (way == 1)
      warpstack_push(-8L * count, 0);
    if (way == 2)
      warpstack_pop(frame);
    if (way == 3)
      free(block);
    if (way == 5)
      frame[40] = 0;
    CHECK(way != 6 || i != 77);
    if (way == 7 && i == 77) {
#pragma omp error at(execution) message("no way on")
    }
    if (way == 8) {
      omp_alloctrait_t aborts = {omp_atk_fallback, omp_atv_abort_fb};
      omp_alloc(1L << 50, omp_init_allocator(omp_default_mem_space, 1, &aborts));
    }
    if (way == 9)
      block[-1] = 0;
    free(block + (way == 4 ? 16 : 0));
    if (way != 10 || i != 77)
      warpstack_pop(frame);
  }
}

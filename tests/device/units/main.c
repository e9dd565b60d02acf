#include "units.h"

enum { COUNT = 10000 };

#pragma omp declare target
__attribute__((noinline)) static long third_count(int more) {
  long values[8];
  values[2] = 0;
  count_up(values, more % 4 + 3);
  return values[2];
}
#pragma omp end declare target

int main(void) {
  static long *blocks[COUNT];
  int right = 0;
#pragma omp target teams distribute parallel for map(from : blocks)
  for (int i = 0; i < COUNT; i++)
    blocks[i] = make_block(i);
#pragma omp target teams distribute parallel for map(to : blocks) reduction(+ : right)
  for (int i = 0; i < COUNT; i++) {
    long *frame = push_frame(free_block(blocks[COUNT - 1 - i]));
    right += pop_frame(frame) == COUNT - 1 - i;
  }
#pragma omp target map(right)
  {
    const long local = 5;
    right += read_escaped(&local);
    warpstack_trim();
    CHECK(warpstack_heap_held() == 0);
  }
  CHECK(right == COUNT + 5);
  /* The optimiser puts this local in shared memory, and must still let the other unit fill it. */
#pragma omp target teams num_teams(1) map(right)
  {
    long values[8];
    count_up(values, right % 8 + 3);
#pragma omp parallel num_threads(2)
    CHECK(values[omp_get_thread_num()] == omp_get_thread_num() + 1);
  }
  /* It moves this one to the hardware stack, once the link shows that it does not escape. */
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 64; i++)
    CHECK(third_count(i) == 3);
}

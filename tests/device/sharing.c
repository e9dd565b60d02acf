/* Locals that escape, in the forms that make each clang call the data-sharing stack. */
#include "check.h"
#include <warpstack.h>

#pragma omp declare target
static void fill(long *values, int count, long with) {
  for (int i = 0; i < count; i++)
    values[i] = with + i;
}
void (*volatile opaque_fill)(long *, int, long) = fill;

/* Lanes reach different depths, so they push together and pop apart. */
static long descend(int depth, long seed) {
  long mine[5];
  char odd[3] = {1, 2, 3};
  opaque_fill(mine, 5, seed);
  opaque_fill((long *)odd, 0, 0);
  const long below = depth ? descend(depth - 1, seed + 100) : 0;
  for (int i = 0; i < 5; i++)
    CHECK(mine[i] == seed + i);
  return below + odd[0];
}
#pragma omp end declare target

static void small_and_large_team_locals(void) {
  long total = 0;
#pragma omp target teams num_teams(300) thread_limit(64) map(total)
  {
    long small = omp_get_team_num();
#pragma omp parallel for
    for (int i = 0; i < 64; i++) {
#pragma omp atomic
      total += small;
    }
  }
  CHECK(total == 64 * (300 * 299 / 2));
#pragma omp target teams num_teams(300) thread_limit(64) map(total)
  {
    long large[1000];
#pragma omp parallel for
    for (int i = 0; i < 1000; i++)
      large[i] = omp_get_team_num() + i;
    for (int i = 0; i < 1000; i++)
      CHECK(large[i] == omp_get_team_num() + i);
    __atomic_fetch_sub(&total, 64 * large[0], __ATOMIC_RELAXED);
  }
  CHECK(total == 0);
}

static void divergent_recursion(void) {
  int frames = 0;
#pragma omp target teams num_teams(7) thread_limit(128) map(frames)
  {
    CHECK(descend(2, 5) == 3);
#pragma omp parallel for
    for (int i = 0; i < 300; i++)
      if (i % 32 != 0 && i % 5 != 0) {
#pragma omp atomic
        frames += descend(i % 4, i) == i % 4 + 1;
      }
  }
  CHECK(frames == 7 * 232);
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 5000; i++)
    CHECK(descend(i % 4, i) == i % 4 + 1);
}

#if __clang_major__ <= 12
/* Later clangs give each thread a copy of its own here, and so get it wrong with any runtime. */
static void spmd_lastprivate(void) {
  struct { long values[40]; } large = {{0}};
  int small = 0;
#pragma omp target map(small)
#pragma omp teams distribute parallel for lastprivate(small)
  for (int i = 0; i < 5001; i++)
    small = i;
#pragma omp target map(large)
#pragma omp teams distribute parallel for lastprivate(large)
  for (int i = 0; i < 5001; i++)
    fill(large.values, 40, i);
  CHECK(small == 5000 && large.values[0] == 5000 && large.values[39] == 5039);
}
#endif

static void through_the_header(void) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 5000; i++) {
    long *frame = __kmpc_data_sharing_push_stack(8 * (1 + i % 50), i % 2);
    opaque_fill(frame, 1 + i % 50, i);
    CHECK(descend(1, i) == 2 && frame[0] == i && frame[i % 50] == i + i % 50);
    __kmpc_data_sharing_pop_stack(frame);
  }
}

int main(void) {
  small_and_large_team_locals();
  divergent_recursion();
#if __clang_major__ <= 12
  spmd_lastprivate();
#endif
  through_the_header();
  size_t held = 1;
#pragma omp target map(from : held)
  {
    warpstack_trim();
    held = warpstack_heap_held();
  }
#ifdef NO_RECLAIM
  CHECK(held != 0);
#else
  CHECK(held == 0);
#endif
}

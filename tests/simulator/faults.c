/* Each argument names a fault. The tests find the lines that they expect by their comments. */
#include "../device/check.h"
#include <warpstack.h>

static void barrier_and_lock(void) {
#pragma omp target teams num_teams(1) thread_limit(128)
  {
    omp_lock_t lock;
    omp_init_lock(&lock);
    omp_set_lock(&lock);
#pragma omp parallel num_threads(64)
    {
      if (omp_get_thread_num() == 63)
        omp_set_lock(&lock); /* the lock */
#pragma omp barrier /* the barrier */
      omp_unset_lock(&lock);
    }
  }
}

static void flag_never_set(void) {
  int flag = 0;
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(8) map(flag)
  for (int i = 0; i < 16; i++)
    while (!__atomic_load_n(&flag, __ATOMIC_ACQUIRE)) { /* the flag */
    }
}

#pragma omp declare target
static long add_up(const long *values, int count) {
  long total = 0;
  for (int at = 0; at < count; at++)
    total += values[at]; /* the read */
  return total;
}
long (*opaque_add_up)(const long *, int) = add_up;

static long read_local(int count) {
  long local[5] = {1, 2, 3, 4, 5};
  return opaque_add_up(local, count);
}
#pragma omp end declare target

static void read_frames(int count) {
  long totals[3][40];
#pragma omp target teams distribute parallel for collapse(2) num_teams(3) thread_limit(40) map(from : totals)
  for (int team = 0; team < 3; team++)
    for (int i = 0; i < 40; i++)
      totals[team][i] = read_local(count);
  printf("total %ld\n", totals[2][39]);
}

static void overrun_block(void) {
  long total;
#pragma omp target map(from : total)
  total = opaque_add_up(calloc(5, sizeof(long)), 6);
}

int main(int count, char **arguments) {
  if (!strcmp(arguments[1], "barrier-and-lock"))
    barrier_and_lock();
  else if (!strcmp(arguments[1], "flag"))
    flag_never_set();
  else if (!strcmp(arguments[1], "block-overrun"))
    overrun_block();
  else
    read_frames(strcmp(arguments[1], "overrun") ? 5 : 6);
}

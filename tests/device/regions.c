/* Parallel regions of every size, nesting, control variables and synchronisation. */
#include "check.h"

#pragma omp declare target
/* Each thread reads its neighbour's word between barriers, so a barrier that leaks shows. */
static void pass_round(int *ring, int size) {
  const int me = omp_get_thread_num();
  CHECK(omp_get_num_threads() == size);
  ring[me] = me;
  for (int round = 1; round <= 5; round++) {
#pragma omp barrier
    const int next = ring[(me + 1) % size];
    CHECK(next == (me + round) % size);
#pragma omp barrier
    ring[me] = next;
  }
}

static void nest(int outer_number, int outer_size) {
#pragma omp parallel num_threads(4)
  {
    CHECK(omp_get_level() == 2 && omp_get_active_level() == (outer_size > 1));
    CHECK(omp_get_num_threads() == 1 && omp_get_thread_num() == 0);
    CHECK(omp_get_ancestor_thread_num(1) == outer_number && omp_get_team_size(1) == outer_size);
    CHECK(omp_get_team_size(0) == 1 && omp_get_team_size(3) == -1);
#pragma omp barrier
  }
  CHECK(omp_get_level() == 1 && omp_get_thread_num() == outer_number);
}
#pragma omp end declare target

static void sizes(void) {
  const int sizes[] = {1, 2, 5, 31, 32, 33, 64, 70, 96};
  static int rings[3][128];
  for (int at = 0; at < COUNT(sizes); at++) {
    const int size = sizes[at];
    int ran = 0;
#pragma omp target teams num_teams(3) thread_limit(128) map(ran, rings)
    {
      int *ring = rings[omp_get_team_num()];
      CHECK(!omp_in_parallel() && omp_get_level() == 0 && omp_get_thread_num() == 0);
      for (int repeat = 0; repeat < 2; repeat++) {
#pragma omp parallel num_threads(size)
        {
          pass_round(ring, size);
          nest(omp_get_thread_num(), size);
#pragma omp atomic
          ran++;
        }
      }
    }
#pragma omp target parallel num_threads(size) map(ran, rings)
    {
      pass_round(rings[0], size);
      nest(omp_get_thread_num(), size);
#pragma omp atomic
      ran++;
    }
    CHECK(ran == 7 * size);
  }
}

static void control_variables(void) {
  int sizes[3] = {0};
#pragma omp target teams num_teams(1) thread_limit(128) map(sizes)
  {
    omp_set_num_threads(40);
#pragma omp parallel
    {
      CHECK(omp_get_max_threads() == 40);
      omp_set_num_threads(1 + omp_get_thread_num());
#pragma omp barrier
      CHECK(omp_get_max_threads() == 1 + omp_get_thread_num());
#pragma omp master
      sizes[0] = omp_get_num_threads();
    }
    sizes[1] = omp_get_max_threads();
#pragma omp parallel if (sizes[1] < 0)
    sizes[2] += omp_get_num_threads() + 10 * omp_get_level();
  }
  CHECK(sizes[0] == 40 && sizes[1] == 40 && sizes[2] == 11);
}

static void exclusion(void) {
  long guarded = 0, locked = 0, singles = 0, threads = 0;
#pragma omp target teams num_teams(4) thread_limit(96) map(guarded, locked, singles, threads)
  {
    omp_lock_t lock;
    long count = 0;
    omp_init_lock(&lock);
#pragma omp parallel
    {
#pragma omp critical
      guarded++;
      for (int done = 0; !done;)
        if ((done = omp_test_lock(&lock))) {
          count++;
          omp_unset_lock(&lock);
        }
#pragma omp atomic
      threads++;
#pragma omp single
      {
#pragma omp atomic
        singles++;
      }
    }
    omp_destroy_lock(&lock);
    __atomic_fetch_add(&locked, count, __ATOMIC_RELAXED);
  }
  CHECK(threads >= 4 * 64 && guarded == threads && locked == threads && singles == 4);
}

#define TEN(each, p) each(p##0) each(p##1) each(p##2) each(p##3) each(p##4) each(p##5) each(p##6) \
  each(p##7) each(p##8) each(p##9)
#define FORTY(each) TEN(each, 1) TEN(each, 2) TEN(each, 3) TEN(each, 4)
#define SIXTY(each) FORTY(each) TEN(each, 5) TEN(each, 6)
#define DECLARE(n) int v##n = n * one;
#define ADD(n) +v##n *n
#define ADD_SQUARE(n) +n *n

static void many_captures(int one) {
  int sums[3];
#pragma omp target teams num_teams(1) map(from : sums)
  {
    SIXTY(DECLARE)
#pragma omp parallel num_threads(2)
    sums[0] = FORTY(ADD);
#pragma omp parallel num_threads(2)
    sums[1] = SIXTY(ADD);
#pragma omp parallel if (!one)
    sums[2] = SIXTY(ADD);
  }
  CHECK(sums[0] == FORTY(ADD_SQUARE) && sums[1] == SIXTY(ADD_SQUARE) && sums[2] == sums[1]);
}

int main(int count, char **arguments) {
  sizes();
  control_variables();
  exclusion();
  many_captures(count);
}

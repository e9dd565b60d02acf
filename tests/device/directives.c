/* The directives and routines that only recent compilers know, or that LLVM's runtime lacks. */
#include "check.h"

enum { SIDE = 24 };

#pragma omp declare target
/* The single thread's values are on its hardware stack, in a frame, and of several sizes. */
static void copy_private(int seed) {
  char letter = 0;
  long numbers[40] = {0}, *elsewhere = malloc(sizeof(long));
  int escaping = 0, *volatile address = &escaping;
  void *own = elsewhere;
#pragma omp single copyprivate(letter, numbers, escaping, elsewhere)
  {
    letter = 'a' + seed;
    *address = *elsewhere = 7 * seed;
    for (int i = 0; i < COUNT(numbers); i++)
      numbers[i] = seed + i;
  }
  CHECK(letter == 'a' + seed && *address == 7 * seed && *elsewhere == 7 * seed);
  for (int i = 0; i < COUNT(numbers); i++)
    CHECK(numbers[i] == seed + i);
#pragma omp barrier
  free(own);
}

/* Each cell needs the ones above it and to its left, and ends up as the paths that lead to it. */
#define WAVEFRONT(...)                                                                             \
  PRAGMA(omp for ordered(2) __VA_ARGS__)                                                           \
  for (int y = 1; y < SIDE; y++)                                                                   \
    for (int x = 1; x < SIDE; x++) {                                                               \
      PRAGMA(omp ordered depend(sink : y - 1, x) depend(sink : y, x - 1))                          \
      paths[y][x] += (y == 1 ? 1 : paths[y - 1][x]) + (x == 1 ? 1 : paths[y][x - 1]);              \
      PRAGMA(omp ordered depend(source))                                                           \
    }

static void wavefronts(long (*all)[SIDE][SIDE], int *owners) {
  long(*paths)[SIDE] = all[0];
  WAVEFRONT(schedule(static))
  paths = all[1];
  WAVEFRONT(schedule(static, 1))
  paths = all[2];
  WAVEFRONT(schedule(dynamic))
#pragma omp for schedule(static, 1)
  for (int i = 0; i < SIDE; i++)
    owners[i] = omp_get_thread_num();
}

static int hold(omp_nest_lock_t *lock, int depth) {
  CHECK(omp_test_nest_lock(lock) == depth);
  const int deepest = depth < 4 ? hold(lock, depth + 1) : depth;
  omp_unset_nest_lock(lock);
  return deepest;
}
#pragma omp end declare target

static void copies(void) {
#pragma omp target teams num_teams(3) thread_limit(128)
  for (int round = 1; round <= 3; round++) {
#pragma omp parallel num_threads(round == 1 ? 1 : 32 + 13 * round)
    copy_private(round + omp_get_team_num());
  }
#pragma omp target parallel num_threads(70)
  {
    double value = 0;
#pragma omp single copyprivate(value)
    value = 2.5;
    CHECK(value == 2.5);
  }
}

static void dependences(void) {
  long paths[3][SIDE][SIDE] = {0};
  int owners[SIDE];
#pragma omp target parallel num_threads(40) map(paths, owners)
  wavefronts(paths, owners);
  long want = 1; /* 2n choose n */
  for (int n = 1; n < SIDE; n++) {
    want = want * (4 * n - 2) / n;
    CHECK(paths[0][n][n] == want && paths[1][n][n] == want && paths[2][n][n] == want);
    CHECK(owners[n] == n);
  }
}

static void nestable_locks(void) {
  omp_nest_lock_t lock;
  int count = 0;
#pragma omp target data map(alloc : lock)
  {
#pragma omp target
    {
      omp_init_nest_lock(&lock);
      omp_set_nest_lock(&lock);
#pragma omp task shared(lock)
      CHECK(omp_test_nest_lock(&lock) == 0);
      omp_unset_nest_lock(&lock);
    }
#pragma omp target teams distribute parallel for num_teams(3) thread_limit(33) map(count)
    for (int i = 0; i < 99; i++)
      for (int done = 0; !done;)
        if ((done = omp_test_nest_lock(&lock))) {
          omp_set_nest_lock(&lock);
          count += hold(&lock, 3);
          omp_unset_nest_lock(&lock);
          omp_unset_nest_lock(&lock);
        }
  }
  CHECK(count == 4 * 99);
}

static void run_time_schedule(void) {
  int owners[80];
#pragma omp target teams num_teams(1) thread_limit(64) map(from : owners)
  {
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    CHECK(kind == omp_sched_static && chunk == 1);
    omp_set_schedule(omp_sched_dynamic, 4);
#pragma omp parallel for schedule(runtime) num_threads(20)
    for (int i = 0; i < COUNT(owners); i++) {
      omp_sched_t inherited;
      int size;
      omp_get_schedule(&inherited, &size);
      CHECK(inherited == omp_sched_dynamic && size == 4);
      owners[i] = omp_get_thread_num();
    }
  }
  for (int i = 0; i < COUNT(owners); i++)
    CHECK(owners[i] == owners[i / 4 * 4]);
}

/* More chunks than 32 bits can count. The optimiser reduces each chunk's loop to a product. */
static void long_loop(long length) {
#ifdef __OPTIMIZE__
  long runs = 0;
#pragma omp target parallel for schedule(guided) reduction(+ : runs) map(runs)
  for (long i = 0; i < length; i++)
    runs++;
  CHECK(runs == length);
#endif
}

/* Each thread of a combined loop has its own copy of `last`, and only one may store it. */
#define LAST_VALUE(...)                                                                            \
  PRAGMA(omp target teams distribute parallel for lastprivate(last) map(last) __VA_ARGS__)         \
  for (int i = 0; i < length; i++)                                                                 \
    last = i + 1;                                                                                  \
  CHECK(last == length);                                                                           \
  last = 0;

static void last_values(int length) {
  int last = 0;
  LAST_VALUE()
  LAST_VALUE(num_teams(3) num_threads(45) schedule(static))
  LAST_VALUE(num_teams(3) dist_schedule(static))
  LAST_VALUE(num_teams(3) dist_schedule(static, 300) schedule(dynamic, 7))
  LAST_VALUE(num_teams(2) dist_schedule(static) schedule(guided))
}

/* Cancellation is off, so the directive must skip nothing. */
static void cancellation_and_warning(void) {
  int runs = 0;
#pragma omp target parallel num_threads(40) map(runs)
  {
#pragma omp cancel parallel
#pragma omp barrier
#pragma omp cancellation point parallel
#pragma omp atomic
    runs += !omp_get_cancellation();
#pragma omp master
    {
#pragma omp error at(execution) severity(warning) message("mind the gap")
    }
  }
  CHECK(runs == 40);
}

int main(int one, char **arguments) {
  copies();
  dependences();
  nestable_locks();
  run_time_schedule();
  long_loop((5L << 32) + one);
  const int lengths[] = {1, 44, 129, 1000};
  for (int at = 0; at < COUNT(lengths); at++)
    last_values(lengths[at]);
  cancellation_and_warning();
}

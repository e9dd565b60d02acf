/* What each OpenMP construct costs, on one team and on a full device, and some ordinary kernels.
 * Each line has the median time of a launch, which repeats its construct ROUNDS times. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 128, WORKERS = 96, ROUNDS = 256, LAUNCHES = 21 };
enum { SMALL = 1, LARGE = 3168, LOOP = 4096, SIDE = 4096, CELLS = SIDE * SIDE };

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define TEAMS(...) PRAGMA(omp target teams num_teams(teams) __VA_ARGS__)
#define EACH_ROUND(rounds) for (int round = 0; round < (rounds); round++)

#pragma omp declare target
static long counts[LARGE * THREADS];
static omp_lock_t locks[LARGE]; /* Both runtimes take all zeros as open. */
static double from[CELLS], to[CELLS];

static long *own_count(void) { return &counts[omp_get_team_num() * THREADS + omp_get_thread_num()]; }

/* The optimiser cannot repeat this on every thread, so a kernel whose main thread calls it stays generic. */
static void nothing(void) {}
void (*volatile stay_generic)(void) = nothing;
#pragma omp end declare target

/* Each of these returns what it should have added to the counts. */

static long empty_region(int teams) {
  TEAMS(thread_limit(THREADS))
#pragma omp parallel
  {
  }
  return 0;
}

static long fork_join_spmd(int teams) {
  TEAMS(thread_limit(THREADS))
  EACH_ROUND(ROUNDS) {
#pragma omp parallel num_threads(WORKERS)
    ++*own_count();
  }
  return (long)teams * ROUNDS * WORKERS;
}

static long fork_join_generic(int teams) {
  TEAMS(thread_limit(THREADS)) {
    stay_generic();
    EACH_ROUND(ROUNDS) {
#pragma omp parallel num_threads(WORKERS)
      ++*own_count();
    }
  }
  return (long)teams * ROUNDS * WORKERS;
}

/* Defines NAME_spmd and NAME_generic, in which each team runs a region and adds `added`. */
#define IN_BOTH_MODES(name, added, ...)                                                            \
  static long name##_spmd(int teams) {                                                             \
    enum { SIZE = THREADS };                                                                       \
    TEAMS(thread_limit(THREADS)) PRAGMA(omp parallel) { __VA_ARGS__ }                              \
    return (long)teams * (added);                                                                  \
  }                                                                                                \
  static long name##_generic(int teams) {                                                          \
    enum { SIZE = WORKERS };                                                                       \
    TEAMS(thread_limit(THREADS)) {                                                                 \
      stay_generic();                                                                              \
      PRAGMA(omp parallel num_threads(WORKERS)) { __VA_ARGS__ }                                    \
    }                                                                                              \
    return (long)teams * (added);                                                                  \
  }

IN_BOTH_MODES(barrier, ROUNDS * SIZE,
  volatile long *count = own_count();
  EACH_ROUND(ROUNDS) {
    ++*count;
    PRAGMA(omp barrier)
  })

#define LOOPS(...)                                                                                 \
  long sum = 0;                                                                                    \
  EACH_ROUND(ROUNDS / 16) {                                                                        \
    PRAGMA(omp for __VA_ARGS__)                                                                    \
    for (int i = 0; i < LOOP; i++)                                                                 \
      sum += i;                                                                                    \
  }                                                                                                \
  *own_count() += sum;

IN_BOTH_MODES(dynamic_loop, ROUNDS / 16 * (LOOP * (LOOP - 1L) / 2), LOOPS(schedule(dynamic)))
IN_BOTH_MODES(guided_loop, ROUNDS / 16 * (LOOP * (LOOP - 1L) / 2), LOOPS(schedule(guided)))

/* One lock serves the whole device, so few threads ask for it. */
IN_BOTH_MODES(critical, teams == SMALL ? SIZE : 1,
  if (teams == SMALL || omp_get_thread_num() == 0) {
    PRAGMA(omp critical)
    counts[0]++;
  })

IN_BOTH_MODES(lock, ROUNDS / 16 * (SIZE / 32),
  if (omp_get_thread_num() % 32 == 0)
    EACH_ROUND(ROUNDS / 16) {
      omp_set_lock(&locks[omp_get_team_num()]);
      ++*(volatile long *)&counts[omp_get_team_num()];
      omp_unset_lock(&locks[omp_get_team_num()]);
    })

IN_BOTH_MODES(nested_region, ROUNDS / 16 * SIZE,
  long *count = own_count();
  EACH_ROUND(ROUNDS / 16) {
    PRAGMA(omp parallel firstprivate(count))
    *count += omp_get_num_threads();
  })

#define TEAM_REDUCTIONS                                                                            \
  EACH_ROUND(ROUNDS) {                                                                             \
    long sum = 0;                                                                                  \
    PRAGMA(omp parallel num_threads(WORKERS) reduction(+ : sum))                                   \
    sum += omp_get_thread_num();                                                                   \
    counts[omp_get_team_num()] += sum;                                                             \
  }

static long team_reduction_spmd(int teams) {
  TEAMS(thread_limit(THREADS)) { TEAM_REDUCTIONS }
  return (long)teams * ROUNDS * (WORKERS * (WORKERS - 1) / 2);
}

static long team_reduction_generic(int teams) {
  TEAMS(thread_limit(THREADS)) {
    stay_generic();
    TEAM_REDUCTIONS
  }
  return (long)teams * ROUNDS * (WORKERS * (WORKERS - 1) / 2);
}

/* These return their error, and add nothing. */

static long grid_reduction_spmd(int teams) {
  const long length = (long)teams * THREADS;
  long sum = 0;
  TEAMS(thread_limit(THREADS) reduction(+ : sum))
#pragma omp distribute parallel for reduction(+ : sum)
  for (long i = 0; i < length; i++)
    sum += i;
  return sum - length * (length - 1) / 2;
}

static long grid_reduction_generic(int teams) {
  long sum = 0;
  TEAMS(thread_limit(THREADS) reduction(+ : sum)) {
    stay_generic();
    sum += omp_get_team_num();
  }
  return sum - teams * (teams - 1L) / 2;
}

static long grid_reduction_rows(int teams) {
  long sum = 0;
#pragma omp target teams distribute num_teams(teams) thread_limit(THREADS) reduction(+ : sum)
  for (int row = 0; row < teams; row++) {
#pragma omp parallel for reduction(+ : sum)
    for (int column = 0; column < THREADS; column++)
      sum += row;
  }
  return sum - teams * (teams - 1L) / 2 * THREADS;
}

static long dynamic_combined(int teams) {
#pragma omp target teams distribute parallel for num_teams(teams) schedule(dynamic)
  for (int i = 0; i < teams * THREADS * 16; i++)
    ++*own_count();
  return teams * THREADS * 16;
}

/* The mean of its neighbours is a cell's own number. One team's worth of cells is checked. */
static long stencil(int teams) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int y = 1; y < SIDE - 1; y++)
    for (int x = 1; x < SIDE - 1; x++) {
      const int at = y * SIDE + x;
      to[at] = 0.25 * (from[at - 1] + from[at + 1] + from[at - SIDE] + from[at + SIDE]);
      if (y == 7 && x <= THREADS)
        counts[x] += to[at] == at;
    }
  return THREADS;
}

static long take_counts(void) {
  long total = 0;
#pragma omp target teams distribute parallel for reduction(+ : total)
  for (int i = 0; i < LARGE * THREADS; i++) {
    total += counts[i];
    counts[i] = 0;
  }
  return total;
}

static int by_size(const void *left, const void *right) {
  return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static int measure(const char *name, long (*launch)(int), int teams) {
  double micros[LAUNCHES];
  long added = launch(teams);
  for (int at = 0; at < LAUNCHES; at++) {
    const double start = omp_get_wtime();
    added += launch(teams);
    micros[at] = 1e6 * (omp_get_wtime() - start);
  }
  qsort(micros, LAUNCHES, sizeof *micros, by_size);
  const int ok = take_counts() == added;
  printf("%s_%s %s us=%.1f\n", name, teams == SMALL ? "small" : "large", ok ? "ok" : "FAIL", micros[LAUNCHES / 2]);
  fflush(stdout);
  return ok;
}

#define ONE(name) {#name, name}
#define BOTH(name) ONE(name##_spmd), ONE(name##_generic)

/* CASES is as in `BOTH(barrier)`. Built apart, no construct changes how another is optimised. */
int main(void) {
  const struct {
    const char *name;
    long (*launch)(int);
  } cases[] = {CASES};
#pragma omp target teams distribute parallel for
  for (int i = 0; i < CELLS; i++)
    from[i] = i;
  int ok = 1;
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
    if (strcmp(cases[at].name, "stencil"))
      ok &= measure(cases[at].name, cases[at].launch, SMALL);
    ok &= measure(cases[at].name, cases[at].launch, LARGE);
  }
  return !ok;
}

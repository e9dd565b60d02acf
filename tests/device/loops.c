/* Every schedule, with each type of counter, runs each iteration once. */
#include "check.h"

enum { MOST = 3000 };
static int runs[MOST];

static void check_runs(int length, int times) {
  for (int i = 0; i < MOST; i++)
    CHECK(runs[i] == (i < length ? times : 0));
  memset(runs, 0, sizeof runs);
}

#define VISIT(i) PRAGMA(omp atomic) runs[i]++

/* In a combined kernel, then in a generic one: twice with nowait, and nested in a dynamic loop. */
#define DEFINE_TRIAL(name, type, ...)                                                              \
  static void name##_combined(int length) {                                                        \
    PRAGMA(omp target teams distribute parallel for num_teams(5) map(runs) __VA_ARGS__)            \
    for (type i = 0; i < (type)length; i++) {                                                      \
      VISIT(i);                                                                                    \
    }                                                                                              \
  }                                                                                                \
  static void name(int length) {                                                                   \
    type last = 0;                                                                                 \
    name##_combined(length);                                                                       \
    PRAGMA(omp target map(runs, last)) {                                                           \
      PRAGMA(omp parallel num_threads(45)) {                                                       \
        PRAGMA(omp for nowait __VA_ARGS__)                                                         \
        for (type i = length; i > 0; i--) {                                                        \
          VISIT(i - 1);                                                                            \
        }                                                                                          \
        PRAGMA(omp for lastprivate(last) __VA_ARGS__)                                              \
        for (type i = 0; i < (type)length; i++) {                                                  \
          VISIT(i);                                                                                \
          last = i + 1;                                                                            \
        }                                                                                          \
        PRAGMA(omp for schedule(dynamic))                                                          \
        for (int outer = 0; outer < 3; outer++) {                                                  \
          PRAGMA(omp parallel for __VA_ARGS__)                                                     \
          for (type i = 0; i < (type)length; i++) {                                                \
            VISIT(i);                                                                              \
          }                                                                                        \
        }                                                                                          \
      }                                                                                            \
    }                                                                                              \
    CHECK(last == (type)length);                                                                   \
    check_runs(length, 6);                                                                         \
  }

DEFINE_TRIAL(blocks, int, schedule(static))
DEFINE_TRIAL(chunks, unsigned, schedule(static, 7))
DEFINE_TRIAL(huge_chunks, long, schedule(static, 1 << 30))
DEFINE_TRIAL(dynamic_chunks, unsigned long, schedule(dynamic, 3))
DEFINE_TRIAL(nonmonotonic_singles, int, schedule(nonmonotonic : dynamic))
DEFINE_TRIAL(guided_chunks, unsigned, schedule(guided, 2))
DEFINE_TRIAL(run_time_choice, long, schedule(runtime))
DEFINE_TRIAL(automatic_choice, int, schedule(auto))

static void ordered(int length) {
  int next = 0;
#pragma omp target parallel for ordered schedule(dynamic, 2) map(next)
  for (int i = 0; i < length; i++) {
#pragma omp ordered
    CHECK(next++ == i);
  }
  CHECK(next == length);
}

int main(void) {
  const int lengths[] = {0, 1, 44, 129, MOST};
  void (*const trials[])(int) = {blocks, chunks, huge_chunks, dynamic_chunks, nonmonotonic_singles,
                                 guided_chunks, run_time_choice, automatic_choice, ordered};
  for (int length = 0; length < COUNT(lengths); length++)
    for (int trial = 0; trial < COUNT(trials); trial++)
      trials[trial](lengths[length]);
}

/* Reductions in a team and across teams, at sizes on both sides of a warp and of the slot count. */
#include "check.h"

static void reduce(int teams, int threads) {
  const long length = 2L * teams * threads + 3, want = length * (length - 1) / 2;
  long sum = 0;
  double most = -1;
#pragma omp target map(sum, most)
#pragma omp teams distribute parallel for num_teams(teams) thread_limit(threads)                   \
    reduction(+ : sum) reduction(max : most)
  for (long i = 0; i < length; i++) {
    sum += i;
    most = i > most ? i : most;
  }
  CHECK(sum == want && most == length - 1);

  sum = 0;
#pragma omp target map(sum)
#pragma omp teams distribute num_teams(teams) thread_limit(128) reduction(+ : sum)
  for (int team = 0; team < teams; team++) {
    long part = 0;
#pragma omp parallel for num_threads(threads) reduction(+ : part)
    for (long i = team; i < length; i += teams) {
      long nested = 0;
#pragma omp parallel reduction(+ : nested)
      nested += i;
      part += nested;
    }
    sum += part;
  }
  CHECK(sum == want);
}

int main(void) {
  const int shapes[][2] = {{1, 1}, {1, 128}, {2, 7}, {3, 32}, {37, 45}, {200, 96}, {1025, 33}, {2500, 2}};
  for (int at = 0; at < COUNT(shapes); at++)
    reduce(shapes[at][0], shapes[at][1]);
}

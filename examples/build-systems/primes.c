#include "primes.h"
#include <omp.h>

#pragma omp declare target
static int count_with_team(int limit) {
  /* The team's threads share this array, so it comes from warpstack. */
  char is_prime[limit];
#pragma omp parallel for
  for (int number = 2; number < limit; number++) {
    is_prime[number] = 1;
    for (int factor = 2; factor * factor <= number; factor++)
      is_prime[number] &= number % factor != 0;
  }
  int count = 0;
  for (int number = 2; number < limit; number++)
    count += is_prime[number];
  return count;
}
#pragma omp end declare target

int count_primes(int limit) {
  int count;
#pragma omp target teams num_teams(1) map(from : count)
  count = omp_is_initial_device() ? -1 : count_with_team(limit);
  return count;
}

#include "primes.h"
#include <omp.h>
#include <stdlib.h>

int count_primes(int limit) {
  int count = -1;
#pragma omp target map(count)
  {
    /* On the device, this is warpstack's heap. */
    char *is_prime = malloc(limit);
    if (is_prime && !omp_is_initial_device()) {
#pragma omp parallel for
      for (int number = 2; number < limit; number++) {
        is_prime[number] = 1;
        for (int factor = 2; factor * factor <= number; factor++)
          is_prime[number] &= number % factor != 0;
      }
      count = 0;
      for (int number = 2; number < limit; number++)
        count += is_prime[number];
    }
    free(is_prime);
  }
  return count;
}

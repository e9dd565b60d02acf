/* Launches the Rust functions of src/lib.rs. */
#include <stdio.h>

#pragma omp declare target
size_t count_primes(size_t limit);
size_t through_heap(size_t value);
#pragma omp end declare target

int main(void) {
  size_t total = 0;
#pragma omp target teams distribute parallel for reduction(+ : total)
  for (int i = 0; i < 1000; i++)
    total += through_heap(count_primes(i % 2 ? 100 : 1000));
  printf("%zu primes\n", total);
  return total != 500 * (25 + 168);
}

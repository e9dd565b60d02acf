/* The program that `warpstack doctor` runs. It uses the heap and a parallel region, and every clang
 * that warpstack serves compiles it. */
#include <omp.h>
#include <stdlib.h>

int main(void) {
  int count = 100, sum = 0;
#pragma omp target map(count, sum)
  {
    int *numbers = malloc(count * sizeof *numbers);
    if (numbers && !omp_is_initial_device()) {
#pragma omp parallel for
      for (int i = 0; i < count; i++)
        numbers[i] = i;
      for (int i = 0; i < count; i++)
        sum += numbers[i];
    }
    free(numbers);
  }
  return sum != count * (count - 1) / 2;
}

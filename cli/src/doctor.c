/* The program that `warpstack doctor` runs. Its array is shared with a team's threads, and so lies on
 * the runtime's stack. */
#include <omp.h>

#pragma omp declare target
static int sum_below(int count) {
  int numbers[count], sum = 0;
#pragma omp parallel for
  for (int i = 0; i < count; i++)
    numbers[i] = i;
  for (int i = 0; i < count; i++)
    sum += numbers[i];
  return sum;
}
#pragma omp end declare target

int main(void) {
  int count = 100, sum = 0;
#pragma omp target teams num_teams(1) map(count, sum)
  sum = omp_is_initial_device() ? -1 : sum_below(count);
  return sum != count * (count - 1) / 2;
}

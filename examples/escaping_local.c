/* An ordinary OpenMP program. `counts` is local to each team and shared with its threads, so clang
 * asks the device runtime for it. Build it with `warpstack cc -O2 escaping_local.c`. */
#include <omp.h>
#include <stdio.h>

enum { ROWS = 512, COLUMNS = 1000 };

#pragma omp declare target
/* The largest number of the row's squares that leave the same remainder. */
static int commonest_remainder(int modulus) {
  int counts[modulus], most = 0;
#pragma omp parallel for
  for (int k = 0; k < modulus; k++)
    counts[k] = 0;
#pragma omp parallel for
  for (int column = 0; column < COLUMNS; column++) {
#pragma omp atomic
    counts[column * column % modulus]++;
  }
  for (int k = 0; k < modulus; k++)
    most = counts[k] > most ? counts[k] : most;
  return most;
}
#pragma omp end declare target

int main(void) {
  int total = 0, want = 0, on_device = 0;
#pragma omp target teams distribute reduction(+ : total) map(on_device)
  for (int row = 0; row < ROWS; row++) {
    total += commonest_remainder(2 + row);
    on_device = !omp_is_initial_device();
  }
  for (int row = 0; row < ROWS; row++)
    want += commonest_remainder(2 + row);
  printf("total %d on the %s, %d on the host\n", total, on_device ? "device" : "host", want);
  return total != want;
}

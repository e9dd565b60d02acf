#include "primes.h"
#include <stdio.h>

int main(void) {
  const int count = count_primes(1000);
  if (count < 0)
    puts("the kernel did not run on a device");
  else
    printf("%d primes below 1000\n", count);
  return count < 0;
}

#include "primes.h"
#include <stdio.h>

int main(void) {
  const int count = count_primes(1000);
  if (count < 0)
    puts("the kernel ran on the host");
  else
    printf("%d primes below 1000\n", count);
  return count < 0;
}

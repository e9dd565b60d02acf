// A local static is initialised when a thread first reaches it, and never again.
#include "check.h"

#pragma omp declare target
int initialisations;

static int value() {
  static const int once = 42 + initialisations++;
  return once;
}
#pragma omp end declare target

int main() {
  for (int launch = 0; launch < 2; launch++) {
#pragma omp target
    CHECK(value() == 42 && initialisations == 1);
  }
}

// A local static is initialised once, however many threads reach it together. Only clang 19 asks the
// runtime to see to that.
#include "check.h"

#pragma omp declare target
int initialisations;

static int initial_value() {
  int before;
#pragma omp atomic capture
  before = initialisations++;
  return 42 + before;
}

static int value() {
  static const int once = initial_value();
  return once;
}
#pragma omp end declare target

int main() {
  int wrong = 0;
#pragma omp target teams distribute parallel for num_teams(8) reduction(+ : wrong)
  for (int i = 0; i < 1024; i++)
    wrong += value() != 42;
#pragma omp target update from(initialisations)
  CHECK(wrong == 0 && initialisations == 1);
}

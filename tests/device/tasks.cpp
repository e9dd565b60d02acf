// Tasks and task loops.
#include "check.h"

#pragma omp declare target
static int fibonacci(int n) {
  if (n < 2)
    return n;
  int first, second;
#pragma omp task shared(first)
  first = fibonacci(n - 1);
#pragma omp task shared(second) if (n % 2)
  second = fibonacci(n - 2);
#pragma omp taskwait
  return first + second;
}

// Counts its live copies.
struct Counted {
  int *live;
  explicit Counted(int *live) : live(live) { ++*live; }
  Counted(const Counted &other) : Counted(other.live) {}
  ~Counted() { --*live; }
};
#pragma omp end declare target

int main() {
  int total = 0;
#pragma omp target parallel for num_threads(40) reduction(+ : total) map(total)
  for (int i = 0; i < 40; i++)
    total += fibonacci(i % 4);
  CHECK(total == 10 * (0 + 1 + 1 + 2));

  int live = 0, steps = 0, tasks[2] = {}, last = 0, sum = 0;
#pragma omp target map(live, steps, tasks, last, sum)
  {
    Counted counted(&live);
#pragma omp task untied firstprivate(counted) shared(steps, live) final(1)
    {
      steps += omp_in_final();
#pragma omp taskyield
      steps += 10 * live;
    }
    CHECK(!omp_in_final() && live == 1);
    int first = 1;
#pragma omp taskloop grainsize(10) firstprivate(first, counted) shared(tasks) lastprivate(last)
    for (int i = 0; i < 95; i++)
      tasks[0] += first, first = 0, last = i;
#pragma omp taskloop num_tasks(7) firstprivate(first) shared(tasks) reduction(+ : sum)
    for (int i = 0; i < 95; i++)
      tasks[1] += first, first = 0, sum += i;
  }
  CHECK(live == 0 && steps == 21 && tasks[0] == 9 && tasks[1] == 7 && last == 94 && sum == 95 * 47);
}

/* Each depth of a function that only a team's main thread calls has its own escaping locals. */
#include "check.h"

#pragma omp declare target
static void add_up(int *sums, int count) {
  for (int i = 0; i < count; i++)
    sums[i % 4] += i;
}

/* This local stops escaping once `add_up` is inlined. */
static int with_array(int depth) {
  int sums[4] = {depth};
  add_up(sums, depth);
  const int below = depth ? with_array(depth - 1) : 0;
  return 2 * below + sums[below % 4];
}

static int with_region(int depth) {
  int shared = depth;
  const int below = depth ? with_region(depth - 1) : 0;
#pragma omp parallel num_threads(2)
#pragma omp master
  shared += below;
  return below + shared;
}

struct Path {
  const struct Path *up;
  int value;
};

/* With one place for `here`, this call would end its function, and become a loop. */
static int with_path(const struct Path *up, int depth) {
  struct Path here = {up, depth};
  if (!depth)
    return up->value + 10 * up->up->value;
#pragma omp parallel num_threads(2)
#pragma omp master
  here.value++;
  return with_path(&here, depth - 1);
}
#pragma omp end declare target

int main(int count, char **arguments) {
  const int depth = count + 4;
  int array, region, path;
#pragma omp target map(from : array, region, path)
  array = with_array(depth), region = with_region(depth), path = with_path(NULL, depth);
  CHECK(array == with_array(depth) && region == with_region(depth) && path == with_path(NULL, depth));
}

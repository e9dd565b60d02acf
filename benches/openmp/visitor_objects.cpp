// Statistics over windows of a signal. Each thread builds small visitor objects and passes them to a
// routine that it reaches through a pointer, as C++ code does with callbacks and interfaces.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "visitor_objects"
enum { TEAMS = 528, THREADS = 64, WINDOWS = 3 * TEAMS * THREADS, WIDTH = 12 };
enum { N_IN = WINDOWS + WIDTH, N_OUT = WINDOWS };

#pragma omp declare target
struct Visitor {
  void (*visit)(Visitor &, double);
  double result;
};

static void add(Visitor &self, double value) { self.result += value; }
static void keep_largest(Visitor &self, double value) {
  self.result = value > self.result ? value : self.result;
}

static void walk_window(const double *window, Visitor &visitor) {
  for (int k = 0; k < WIDTH; k++)
    visitor.visit(visitor, window[k]);
}

void (*walk)(const double *, Visitor &) = walk_window;

static double summarise(const double *window) {
  Visitor sum = {add, 0}, largest = {keep_largest, 0};
  walk(window, sum);
  walk(window, largest);
  return sum.result - largest.result;
}
#pragma omp end declare target

static int launch(const double *in, double *out, int teams, int threads) {
  int on_device = 0;
#pragma omp target teams distribute parallel for num_teams(teams)              \
    thread_limit(threads) map(tofrom : on_device)
  for (int w = 0; w < WINDOWS; w++) {
    if (w == 0)
      on_device = !omp_is_initial_device();
    out[w] = summarise(in + w);
  }
  return on_device;
}

static void reference(const double *in, double *want) {
  for (int w = 0; w < WINDOWS; w++) {
    double largest = 0;
    for (int k = 0; k < WIDTH; k++) {
      want[w] += in[w + k];
      largest = in[w + k] > largest ? in[w + k] : largest;
    }
    want[w] -= largest;
  }
}

#include "workload_main.h"

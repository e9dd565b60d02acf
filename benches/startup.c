/* What a small program pays for the runtime. KERNEL names the function that its one kernel calls.
 *
 * Each sample is a new process, timed from a ready CUDA context to the first result. That includes
 * the loading of the image, and leaves out the driver's start, which varies by far more. */
#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TEXT(name) #name
#define NAME(name) TEXT(name)
#define DRIVER(name, ...) ((typeof(name) *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))(__VA_ARGS__)

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemGetInfo_v2(size_t *, size_t *);

enum { SAMPLES = 7, THREADS = 64 };
static struct {
  double ms[SAMPLES], mib, idle_percent;
  int right;
} *figures;
static int sample;
static double start_ms, start_mib;

#pragma omp declare target
int *volatile escaped[THREADS];

static inline int no_heap(int thread) { return thread; }

static inline int heap_block(int thread) {
  *(escaped[thread] = malloc(sizeof(int))) = thread;
  const int read = *escaped[thread];
  return free(escaped[thread]), read;
}

static inline int escaping_local(int thread) {
  escaped[thread] = &thread;
  return *escaped[thread];
}
#pragma omp end declare target

static double milliseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}

static double free_mebibytes(void) {
  size_t free = 0, total;
  DRIVER(cuMemGetInfo_v2, &free, &total);
  return free / 1048576.0;
}

static int by_size(const void *left, const void *right) {
  return (*(double *)left > *(double *)right) - (*(double *)left < *(double *)right);
}

/* This runs before the image is registered. Only the samples return from it. */
__attribute__((constructor(0))) static void take_samples(void) {
  figures = mmap(NULL, sizeof *figures, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (; sample < SAMPLES; sample++, wait(NULL))
    if (!fork()) {
      void *context;
      if (DRIVER(cuInit, 0) || DRIVER(cuDevicePrimaryCtxRetain, &context, 0) || DRIVER(cuCtxSetCurrent, context))
        _exit(1);
      start_mib = free_mebibytes(), start_ms = milliseconds(CLOCK_MONOTONIC);
      return;
    }
  qsort(figures->ms, SAMPLES, sizeof(double), by_size);
  const char *verdict = figures->right == SAMPLES ? "ok" : "FAIL";
  printf(NAME(KERNEL) "_ms %s ms=%.3f\n", verdict, figures->ms[SAMPLES / 2]);
  printf(NAME(KERNEL) "_mib %s mib=%.1f\n", verdict, figures->mib);
  printf(NAME(KERNEL) "_idle_cpu %s percent=%.3f\n", verdict, figures->idle_percent);
  exit(0);
}

int main(void) {
  int results[THREADS], right = 1;
#pragma omp target teams distribute parallel for map(from : results)
  for (int thread = 0; thread < THREADS; thread++)
    results[thread] = KERNEL(thread);
  figures->ms[sample] = milliseconds(CLOCK_MONOTONIC) - start_ms;
  figures->mib = start_mib - free_mebibytes();
  for (int thread = 0; thread < THREADS; thread++)
    right &= results[thread] == thread;
  figures->right += right;
  if (sample == 0) {
    sleep(1);
    const double before = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    sleep(2);
    figures->idle_percent = (milliseconds(CLOCK_PROCESS_CPUTIME_ID) - before) / 2000 * 100;
  }
}

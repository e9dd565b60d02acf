/* Does what each letter of its argument says. With -DLIBRARY it is a second image. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <warpstack.h>

static const size_t MOST_OF_THE_GPU = 3500L << 20;

#ifdef LIBRARY
#define launch launch_in_library
#endif

void launch(int gpu) {
  void *block = NULL;
#pragma omp target device(gpu) map(from : block)
  {
#ifndef NO_HEAP
    block = malloc(100);
#endif
  }
}

#ifndef LIBRARY
__attribute__((weak)) void launch_in_library(int gpu);

int main(int count, char **arguments) {
  setbuf(stdout, NULL);
  char *data = malloc(MOST_OF_THE_GPU);
  for (const char *step = arguments[count - 1]; *step; step++) {
    if (*step == '0' || *step == '1')
      launch(*step - '0');
    if (*step == 'l')
      launch_in_library(0);
    if (*step == 'a')
      puts(omp_target_alloc(MOST_OF_THE_GPU, 0) ? "allocated" : "refused");
    if (*step == 'r')
      warpstack_release();
    if (*step == 'm') {
#pragma omp target data map(alloc : data[0 : MOST_OF_THE_GPU])
      puts("mapped");
    }
    if (*step == 'k') {
#pragma omp target map(alloc : data[0 : MOST_OF_THE_GPU])
      data[0] = 1;
    }
    if (*step == 'f' && !fork())
      exit(puts("child") < 0);
    wait(NULL);
  }
}
#endif

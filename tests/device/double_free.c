/* Every supported clang compiles this. It must end with the runtime's message. */
#include <stdlib.h>

int main(void) {
#pragma omp target
  {
    void *volatile block = malloc(64);
    free(block);
    free(block);
  }
}

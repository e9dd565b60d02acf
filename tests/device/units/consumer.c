#include "units.h"

long free_block(long *block) {
  const long value = *block;
  free(block);
  return value;
}

long pop_frame(long *frame) {
  const long value = *frame;
  __kmpc_data_sharing_pop_stack(frame);
  return value;
}

long read_escaped(const long *local) {
  long copy = 0;
#pragma omp parallel num_threads(2)
#pragma omp master
  copy = *local;
  return copy;
}

#include "units.h"

long *make_block(long value) {
  long *block = malloc(sizeof value);
  *block = value;
  return block;
}

long *push_frame(long value) {
  long *frame = __kmpc_data_sharing_push_stack(200, 1);
  *frame = value;
  return frame;
}

__attribute__((noinline)) void count_up(long *values, int count) {
  for (int at = 0; at < count; at++)
    values[at] = at + 1;
}

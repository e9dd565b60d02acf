/* Three translation units that must share one heap and one stack. */
#include "../check.h"
#include <warpstack.h>

#pragma omp declare target
/* In producer.c */
long *make_block(long value);
long *push_frame(long value);
void count_up(long *values, int count);
/* In consumer.c, which is linked from a static library. Each returns the value that it was given. */
long free_block(long *block);
long pop_frame(long *frame);
long read_escaped(const long *local);
#pragma omp end declare target

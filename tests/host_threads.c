/* Host threads push frames and trade blocks. Each checks that its memory stays its own. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <warpstack.h>

enum { THREADS = 6, ROUNDS = 20000 };
static char *traded;

static void *work(void *argument) {
  const char mark = *(char *)argument;
  for (size_t round = 0; round < ROUNDS; round++) {
    const size_t bytes = 1 + round * 37 % 9000;
    char *frame = warpstack_push(bytes, round % 2), *block = warpstack_malloc(bytes);
    memset(frame, mark, bytes);
    memset(block, mark, bytes);
    assert(frame[0] == mark && memcmp(frame, block, bytes) == 0);
    warpstack_free(__atomic_exchange_n(&traded, block, __ATOMIC_ACQ_REL));
    warpstack_pop(frame);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  char marks[THREADS] = {1, 2, 3, 4, 5, 6};
  for (int at = 0; at < THREADS; at++)
    pthread_create(&threads[at], NULL, work, &marks[at]);
  for (int at = 0; at < THREADS; at++)
    pthread_join(threads[at], NULL);
  warpstack_free(traded);
  warpstack_trim();
  printf("%zu bytes held\n", warpstack_heap_held());
}

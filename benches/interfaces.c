/* The time of a frame's or a block's whole life, through each interface. It builds as OpenMP, as CUDA
 * and for the host alone. With -DIN_RUST, the two operations are those of benches/rust. */
#include "../tests/device/check.h"
#include <time.h>
#include <warpstack.h>

#ifdef __CUDACC__
#define DEVICE __device__
#else
#define DEVICE
#endif

enum { THREADS = 128, BLOCKS = 1056, ROUNDS = 16, LAUNCHES = 5 };
enum Memory { FRAME, BLOCK };

#pragma omp declare target
#ifdef IN_RUST
unsigned through_frame(size_t bytes, unsigned value);
unsigned through_block(size_t bytes, unsigned value);
#else
DEVICE static unsigned pass_through(void *place, unsigned value) {
  *(volatile unsigned *)place = value;
  return *(volatile unsigned *)place;
}

DEVICE static unsigned through_frame(size_t bytes, unsigned value) {
  void *frame = warpstack_push(bytes, 1);
  value = pass_through(frame, value);
  warpstack_pop(frame);
  return value;
}

DEVICE static unsigned through_block(size_t bytes, unsigned value) {
  void *block = warpstack_malloc(bytes);
  value = block ? pass_through(block, value) : ~value;
  warpstack_free(block);
  return value;
}
#endif

DEVICE static void work(enum Memory memory, size_t bytes, unsigned thread) {
  for (unsigned value = thread * ROUNDS; value < (thread + 1) * ROUNDS; value++)
    CHECK((memory == FRAME ? through_frame(bytes, value) : through_block(bytes, value)) == value);
}
#pragma omp end declare target

#ifdef __CUDACC__
__global__ void kernel(Memory memory, size_t bytes) { work(memory, bytes, blockIdx.x * THREADS + threadIdx.x); }
#endif

static void launch(enum Memory memory, size_t bytes) {
#ifdef __CUDACC__
  kernel<<<BLOCKS, THREADS>>>(memory, bytes);
  CHECK_CUDA(cudaDeviceSynchronize());
#else
#pragma omp target teams distribute parallel for num_teams(BLOCKS) thread_limit(THREADS)
  for (unsigned thread = 0; thread < BLOCKS * THREADS; thread++)
    work(memory, bytes, thread);
#endif
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e9 * now.tv_sec + now.tv_nsec;
}

static void measure(const char *name, enum Memory memory, size_t bytes) {
  launch(memory, bytes);
  const double start = nanoseconds();
  for (int at = 0; at < LAUNCHES; at++)
    launch(memory, bytes);
  printf("%s ok ns=%.4f\n", name, (nanoseconds() - start) / LAUNCHES / BLOCKS / THREADS / ROUNDS);
}

int main(void) {
#ifdef __CUDACC__
  CHECK(warpstack_start());
#endif
  measure("frame_16", FRAME, 16);
  measure("frame_4k", FRAME, 4096);
  measure("block_16", BLOCK, 16);
  measure("block_4k", BLOCK, 4096);
}

// The cycles that a warp takes for one push and one pop. It builds as CUDA and as OpenMP.
#include "../tests/device/check.h"
#include <warpstack.h>

#ifdef _OPENMP
#define DEVICE
#pragma omp declare target
#else
#define DEVICE __device__
#endif

struct Case {
  const char *name;
  // The frames that are live below the timed one, and their size for the whole warp.
  int depth, below_bytes;
  int timed_bytes;
  int blocks;
};

enum Lanes { CONVERGED, DIVERGENT, SINGLE };
constexpr int ROUNDS = 200, THREADS = 128;

DEVICE static unsigned cycles() {
  unsigned now = 0;
#if defined(__NVPTX__) || defined(__CUDA_ARCH__)
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now)::"memory");
#endif
  return now;
}

DEVICE static unsigned measure(Case test, Lanes lanes, int lane) {
  const int width = lanes == CONVERGED ? 32 : 1;
  void *below = nullptr;
  for (int level = 0; level < test.depth && lane < width; level++) {
    void **frame = static_cast<void **>(warpstack_push(test.below_bytes / width, 1));
    *frame = below;
    below = frame;
  }
  unsigned took = 0;
  // Divergent lanes take their turns one by one, while the others wait.
  for (int turn = 0; turn < (lanes == DIVERGENT ? 32 : 1); turn++) {
    if (lanes == CONVERGED || lane == turn) {
      warpstack_pop(warpstack_push(test.timed_bytes / width, 1));
      const unsigned start = cycles();
      for (int round = 0; round < ROUNDS; round++) {
        char *frame = static_cast<char *>(warpstack_push(test.timed_bytes / width, 1));
        *static_cast<volatile char *>(frame) = 1;
        warpstack_pop(frame);
      }
      took = (cycles() - start) / ROUNDS;
    }
  }
  while (below) {
    void *next = *static_cast<void **>(below);
    warpstack_pop(below);
    below = next;
  }
  return took;
}

#ifdef _OPENMP
#pragma omp end declare target

static unsigned run(Case test, Lanes lanes) {
  unsigned took = 0;
#pragma omp target teams distribute parallel for num_teams(test.blocks) thread_limit(THREADS) map(took)
  for (int thread = 0; thread < test.blocks * THREADS; thread++) {
    const unsigned mine = measure(test, lanes, thread % 32);
    if (thread == (test.blocks - 1) * THREADS)
      took = mine;
  }
  return took;
}
#else
__device__ unsigned result;

__global__ void kernel(Case test, Lanes lanes) {
  const unsigned mine = measure(test, lanes, threadIdx.x % 32);
  if (threadIdx.x == 0 && blockIdx.x == gridDim.x - 1)
    result = mine;
}

static unsigned run(Case test, Lanes lanes) {
  unsigned took;
  kernel<<<test.blocks, THREADS>>>(test, lanes);
  CHECK_CUDA(cudaMemcpyFromSymbol(&took, result, sizeof took));
  return took;
}
#endif

int main() {
  // With four warps in a block, a root slot holds about 900 bytes.
  const Case cases[] = {
      {"empty_stack_to_root", 0, 0, 512, 1},     {"empty_stack_to_heap_slot", 0, 0, 2048, 1},
      {"inside_heap_slot", 1, 2048, 512, 1},     {"across_an_edge", 1, 512, 2048, 1},
      {"at_depth_5000", 5000, 512, 512, 1},      {"inside_heap_slot_132_blocks", 1, 2048, 512, 132},
  };
  const char *const names[] = {"converged", "divergent", "single_lane"};
  for (const Case &test : cases)
    for (int lanes = CONVERGED; lanes <= SINGLE; lanes++)
      printf("%s/%s ok cycles=%u\n", test.name, names[lanes], run(test, Lanes(lanes)));
}

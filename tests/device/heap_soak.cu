// Random allocations and frees under divergence, in a region of the caller's. Blocks pass between
// threads through a table, and each carries marks that an overlapping block would destroy.
#include "check.h"
#include <warpstack.h>

constexpr int BLOCKS = 1056, THREADS = 256, STEPS = 500, SHELF = 1 << 19;
constexpr size_t REGION = size_t(8) << 30;
__device__ unsigned long long shelf[SHELF];

// A block's first word holds its size and a mark, which its middle and last words repeat.
__device__ void retire(uint64_t *block) {
  if (!block)
    return;
  const uint64_t mark = __ldcg(block), words = uint32_t(mark);
  CHECK(mark >> 32 == uint32_t(reinterpret_cast<uint64_t>(block) / 16 * 0x9e3779b1 + words));
  CHECK(__ldcg(block + words / 2) == mark && __ldcg(block + words - 1) == mark);
  block[0] = 0;
  warpstack_free(block);
}

__global__ void churn(uint64_t seed) {
  const uint64_t thread = blockIdx.x * THREADS + threadIdx.x;
  Dice warp_dice = {seed << 32 ^ thread / 32}, lane_dice = {~seed << 32 ^ thread};
  uint64_t *kept = nullptr;
  for (int step = 0; step < STEPS; step++) {
    Dice dice = {warp_dice.below(~0u)};
    if (dice.below(4) == 0)
      dice.state = lane_dice.below(~0u);
    const uint32_t kind = dice.below(4000);
    const uint64_t words = 1 + dice.below(kind == 0 ? 30000 : kind < 100 ? 1000 : 40);
    uint64_t *block = static_cast<uint64_t *>(warpstack_malloc(8 * words));
    CHECK(block && reinterpret_cast<uintptr_t>(block) % 16 == 0);
    const uint64_t mark = (reinterpret_cast<uint64_t>(block) / 16 * 0x9e3779b1 + words) << 32 | words;
    block[0] = block[words / 2] = block[words - 1] = mark;
    if (kind % 8 == 0) {
      // Publishes the marks; the partner is the exchange that takes the block.
      __threadfence();
      auto *entry = &shelf[lane_dice.below(SHELF)];
      retire(reinterpret_cast<uint64_t *>(atomicExch(entry, reinterpret_cast<uint64_t>(block))));
    } else {
      retire(kept);
      kept = block;
    }
  }
  retire(kept);
}

__global__ void clear_shelf() { retire(reinterpret_cast<uint64_t *>(shelf[blockIdx.x * THREADS + threadIdx.x])); }

// The optional argument is the least number of operations.
int main(int count, char **arguments) {
  const double wanted = count > 1 ? atof(arguments[1]) : 1;
  void *region;
  CHECK_CUDA(cudaMalloc(&region, REGION));
  CHECK(ask_device([=] __device__() { return warpstack_use_region(region, 1000); }) == 0);
  CHECK(ask_device([=] __device__() { return warpstack_use_region(region, REGION); }) == 1);
  double done = 0;
  for (uint64_t seed = 0; done < wanted; seed++, done += 2. * BLOCKS * THREADS * STEPS)
    churn<<<BLOCKS, THREADS>>>(seed);
  CHECK(ask_device([=] __device__() { return warpstack_use_region(region, REGION); }) == 0);
  clear_shelf<<<SHELF / THREADS, THREADS>>>();
  CHECK(ask_device([] __device__() { return warpstack_heap_held(); }) == 0);
  CHECK(ask_device([] __device__() { return warpstack_malloc(REGION / 100 * 99) != nullptr; }));
  printf("%.3g operations\n", done);
}

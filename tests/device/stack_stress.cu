// Seeded random programs of pushes and pops under divergence. Every word of a live frame holds a
// value that names its thread and frame, so two frames that overlap cannot both stay intact.
#include "check.h"
#include <warpstack.h>

struct Frame {
  uint64_t *words, mark;
  size_t bytes;
};

__device__ Frame push(size_t bytes, int16_t use_shared, uint64_t mark) {
  Frame frame = {static_cast<uint64_t *>(warpstack_push(bytes, use_shared)), mark, bytes};
  const size_t align = max(size_t(16), (bytes | 128) & -(bytes | 128));
  CHECK(reinterpret_cast<uintptr_t>(frame.words) % align == 0);
  // nvcc takes a checked __isGlobal as a fact about the pointer on every path, so it gets a copy.
  void *volatile address = frame.words;
  CHECK(use_shared || __isGlobal(address));
  for (size_t i = 0; i < bytes / 8; i++)
    frame.words[i] = mark + i;
  return frame;
}

__device__ void pop(Frame frame) {
  for (size_t i = 0; i < frame.bytes / 8; i++)
    CHECK(frame.words[i] == frame.mark + i);
  warpstack_pop(frame.words);
}

__device__ uint64_t thread_number() {
  const uint64_t block = blockIdx.y * gridDim.x + blockIdx.x;
  return block * 1024 + (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__global__ __launch_bounds__(1024) void wander(uint64_t seed, int steps) {
  constexpr int DEEPEST = 12;
  Frame frames[DEEPEST];
  int depth = 0;
  Dice warp_dice = {seed << 40 ^ thread_number() / 32}, lane_dice = {~seed << 40 ^ thread_number()};
  for (int step = 0; step < steps; step++) {
    Dice dice = {warp_dice.below(~0u)};
    if (dice.below(4) == 0)
      dice.state = lane_dice.below(~0u);
    const uint32_t action = dice.below(16), kind = dice.below(40);
    if (action < 8 && depth < DEEPEST) {
      const size_t bytes = kind == 0 ? dice.below(9000) : kind < 10 ? 1 << kind >> 1 : dice.below(200);
      frames[depth++] = push(bytes, action != 0, (seed << 40 ^ thread_number()) * 0x10001001 + (step << 12));
    } else if (action != 9 && depth > 0) {
      const int which = action == 8 ? dice.below(depth) : depth - 1;
      pop(frames[which]);
      frames[which] = frames[--depth];
    }
  }
  while (depth > 0)
    pop(frames[--depth]);
}

// Each frame points to the one below, so the depth needs no hardware stack.
__global__ void descend(size_t bytes, int depth) {
  Frame top = {};
  for (int level = 0; level < depth - int(threadIdx.x % 3); level++) {
    Frame *link = static_cast<Frame *>(warpstack_push(sizeof top, 1));
    *link = top;
    top = push(bytes, 1, reinterpret_cast<uint64_t>(link));
  }
  while (top.words) {
    Frame *link = reinterpret_cast<Frame *>(top.mark);
    pop(top);
    top = *link;
    warpstack_pop(link);
  }
}

// The optional argument divides the work, for runs under a sanitizer.
int main(int count, char **arguments) {
  const int scale = count > 1 ? atoi(arguments[1]) : 1;
  CHECK(warpstack_start());
  const dim3 blocks[] = {1, 7, 32, 33, 100, 256, 1024, {5, 9}, {3, 7, 11}};
  cudaStream_t streams[COUNT(blocks)];
  for (int at = 0; at < COUNT(blocks); at++) {
    CHECK_CUDA(cudaStreamCreate(&streams[at]));
    wander<<<dim3(20 / scale + 1, 2), blocks[at], 0, streams[at]>>>(at, 400);
  }
  CHECK_CUDA(cudaDeviceSynchronize());
  wander<<<100000 / scale / scale, 64>>>(99, 6);
  descend<<<8, 70>>>(72, 4000 / scale);
  descend<<<2, 3>>>((24 << 20) / scale, 3);
  CHECK_CUDA(cudaGetLastError());
  CHECK(ask_device([] __device__() { return warpstack_trim(), warpstack_heap_held(); }) == 0);
}

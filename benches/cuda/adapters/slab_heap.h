// warpstack, through its header, in a region of the pool's size or with -DGROWING in its own heap.
#include <warpstack.h>

#define ALLOCATOR_REALLOCATES
#define ALLOCATOR_REPORTS_HELD

struct Allocator {
  __device__ void *allocate(size_t bytes) { return warpstack_malloc(bytes); }
  __device__ void *reallocate(void *block, size_t bytes) { return warpstack_realloc(block, bytes); }
  __device__ void free(void *block) { warpstack_free(block); }
  __device__ size_t held() const { return warpstack_heap_held(); }
};

__global__ void hand_over(void *pool, size_t bytes) { CHECK(warpstack_use_region(pool, bytes)); }

Allocator make_allocator(size_t bytes) {
#ifdef GROWING
  CHECK(warpstack_start());
#else
  void *pool;
  CHECK_CUDA(cudaMalloc(&pool, bytes));
  hand_over<<<1, 32>>>(pool, bytes);
#endif
  return {};
}

// warpstack, through its header, in its own heap or with -DIN_REGION in a region of the pool's size.
#include <warpstack.h>

#define ALLOCATOR_REALLOCATES
#define ALLOCATOR_REPORTS_HELD

struct Allocator {
  __device__ void *allocate(size_t bytes) { return warpstack_malloc(bytes); }
  __device__ void *reallocate(void *block, size_t bytes) { return warpstack_realloc(block, bytes); }
  __device__ void free(void *block) { warpstack_free(block); }
  __device__ size_t held() const { return warpstack_heap_held(); }
};

#ifdef IN_REGION
__global__ void hand_over(void *pool, size_t bytes) { CHECK(warpstack_use_region(pool, bytes)); }
#endif

Allocator make_allocator(size_t bytes) {
#ifdef IN_REGION
  void *pool;
  CHECK_CUDA(cudaMalloc(&pool, bytes));
  hand_over<<<1, 32>>>(pool, bytes);
#else
  CHECK(warpstack_start());
#endif
  return {};
}

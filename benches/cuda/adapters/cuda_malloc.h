// CUDA's own device malloc.

struct Allocator {
  __device__ void *allocate(size_t bytes) { return malloc(bytes); }
  __device__ void free(void *block) { ::free(block); }
};

Allocator make_allocator(size_t bytes) {
  CHECK_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes));
  return {};
}

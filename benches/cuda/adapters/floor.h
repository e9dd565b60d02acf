// No allocator: each thread has its own place. It suits only workloads with one size.

struct Allocator {
  char *pool;
  __device__ void *allocate(size_t bytes) { return pool + size_t(blockIdx.x * blockDim.x + threadIdx.x) * bytes; }
  __device__ void free(void *) {}
};

Allocator make_allocator(size_t bytes) {
  Allocator allocator;
  CHECK_CUDA(cudaMalloc(&allocator.pool, bytes));
  return allocator;
}

/* What the device tests share. A failed CHECK ends the program, on the host or on the device. */
#undef NDEBUG
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#define CHECK(claim) assert(claim)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define PRAGMA(...) _Pragma(#__VA_ARGS__)

#ifdef __CUDACC__
#define CHECK_CUDA(call)                                                                           \
  do {                                                                                             \
    const cudaError_t error = (call);                                                              \
    if (error) {                                                                                   \
      fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(error));                       \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

/* Seeded random numbers. */
struct Dice {
  uint64_t state;
  __device__ uint32_t below(uint32_t bound) {
    state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + 0x9e3779b97f4a7c15;
    return (state >> 32) * bound >> 32;
  }
};

/* The value of a device expression, from a kernel of one thread. */
template <class Query> __global__ void answer(Query query, size_t *result) { *result = query(); }
template <class Query> size_t ask_device(Query query) {
  size_t result, *on_device;
  CHECK_CUDA(cudaMalloc(&on_device, sizeof result));
  answer<<<1, 1>>>(query, on_device);
  CHECK_CUDA(cudaMemcpy(&result, on_device, sizeof result, cudaMemcpyDeviceToHost));
  CHECK_CUDA(cudaFree(on_device));
  return result;
}
#endif

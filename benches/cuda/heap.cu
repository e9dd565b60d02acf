// Times one allocator on the workloads that the arguments name.
//
// tests/device/check.h and an adapter header are included before this file. The adapter defines a
// struct Allocator, which kernels take by value, with __device__ members allocate(size_t) and
// free(void *); and Allocator make_allocator(size_t pool_bytes). It may also define
// ALLOCATOR_REALLOCATES with a member reallocate(void *, size_t), and ALLOCATOR_REPORTS_HELD with a
// member held(). A file NAME.flags beside NAME.h holds further options for nvcc.
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

constexpr size_t POOL = size_t(8) << 30;
constexpr unsigned BLOCK = 256, MILLION = 1 << 20;

static Allocator allocator;
static unsigned **pointers;
__device__ unsigned failures;

// A size of 0 stands for sizes that are hashed over 16 to 4096 bytes.
__host__ __device__ size_t size_for(size_t bytes, unsigned thread) {
  thread = (thread ^ thread >> 15) * 0x2c1b3c6d;
  thread = (thread ^ thread >> 12) * 0x297a2d39;
  return bytes ? bytes : 16 + (thread ^ thread >> 15) % 4081;
}

// Of each `spacing` threads, the first takes part.
struct Shape {
  size_t bytes;
  unsigned count = MILLION, spacing = 1;
  // Odd, and 1 if each block is freed by the thread whose number it has.
  unsigned scatter = 1;
  unsigned blocks() const { return (size_t(count) * spacing + BLOCK - 1) / BLOCK; }
  __device__ bool number(unsigned &number) const {
    const unsigned thread = blockIdx.x * BLOCK + threadIdx.x;
    number = spacing == 1 ? thread : thread / spacing;
    return number * spacing == thread && number < count;
  }
};

__global__ void allocate_all(Allocator allocator, Shape shape, unsigned **pointers) {
  unsigned i;
  if (shape.number(i) && (pointers[i] = (unsigned *)allocator.allocate(size_for(shape.bytes, i))))
    *pointers[i] = i;
}

__global__ void free_all(Allocator allocator, Shape shape, unsigned **pointers) {
  unsigned i;
  if (!shape.number(i))
    return;
  if (shape.scatter != 1)
    i = i * shape.scatter & (shape.count - 1);
  if (!pointers[i] || *pointers[i] != i)
    atomicAdd(&failures, 1);
  if (pointers[i])
    allocator.free(pointers[i]);
}

__global__ void churn(Allocator allocator, size_t bytes, unsigned threads) {
  for (int round = 0; round < 16 && threadIdx.x < threads; round++) {
    volatile unsigned *block = (unsigned *)allocator.allocate(bytes);
    if (!block) {
      atomicAdd(&failures, 1);
      continue;
    }
    *block = round;
    allocator.free((void *)block);
  }
}

// Frees a tenth of the blocks, chosen by a hash.
__global__ void perforate(Allocator allocator, Shape shape, unsigned **pointers) {
  unsigned i;
  if (shape.number(i) && pointers[i] && size_for(0, ~i) % 10 == 0)
    allocator.free(pointers[i]);
}

#ifdef ALLOCATOR_REALLOCATES
__global__ void grow(Allocator allocator) {
  unsigned *block = nullptr;
  for (size_t bytes = 16; bytes <= 4096; bytes *= 2) {
    block = (unsigned *)allocator.reallocate(block, bytes);
    if (!block || (bytes > 16 && *block != threadIdx.x)) {
      atomicAdd(&failures, 1);
      return;
    }
    *block = threadIdx.x;
  }
  allocator.free(block);
}
#endif

static void allocate(Shape shape) { allocate_all<<<shape.blocks(), BLOCK>>>(allocator, shape, pointers); }
static void release(Shape shape) { free_all<<<shape.blocks(), BLOCK>>>(allocator, shape, pointers); }

static double milliseconds(const std::function<void()> &work) {
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  cudaEventRecord(start);
  work();
  cudaEventRecord(end);
  CHECK_CUDA(cudaEventSynchronize(end));
  CHECK_CUDA(cudaGetLastError());
  float took;
  cudaEventElapsedTime(&took, start, end);
  return took;
}

// The median of five runs after a warm-up. Work that still takes a tenth of a second is timed once.
static double median(const std::function<void()> &work) {
  milliseconds(work);
  std::vector<double> times(5, milliseconds(work));
  if (times[0] < 100)
    std::generate(times.begin() + 1, times.end(), [&] { return milliseconds(work); });
  std::sort(times.begin(), times.end());
  return times[2];
}

static std::function<double()> both(Shape shape) {
  return [=] { return median([=] { allocate(shape), release(shape); }); };
}

static double cold() {
  // Loads the kernels without touching the heap.
  const Shape none = {64, 0};
  allocate_all<<<1, BLOCK>>>(allocator, none, pointers), free_all<<<1, BLOCK>>>(allocator, none, pointers);
  return milliseconds([] { allocate({64}), release({64}); });
}

// Fills the pool with 1 KiB blocks, frees a tenth of them, and works in the holes.
static double fragmented() {
  const Shape filling = {1024, POOL / 1024 / 100 * 99};
  allocate(filling);
  perforate<<<filling.blocks(), BLOCK>>>(allocator, filling, pointers);
  return both({1024, MILLION / 2})();
}

#ifdef ALLOCATOR_REPORTS_HELD
static double held_mebibytes(Shape shape) {
  allocate(shape);
  const Allocator copy = allocator;
  const size_t held = ask_device([=] __device__() { return copy.held(); });
  release(shape);
  return double(held) / MILLION;
}

static double held_over_live(Shape shape) {
  double live = 0;
  for (unsigned i = 0; i < shape.count; i++)
    live += size_for(shape.bytes, i);
  return held_mebibytes(shape) * MILLION / live;
}
#endif

int main(int count, char **arguments) {
  const std::map<std::string, std::function<double()>> workloads = {
      {"fixed_16", both({16})},
      {"fixed_64", both({64})},
      {"fixed_256", both({256})},
      {"fixed_1k", both({1024})},
      {"fixed_4k", both({4096})},
      {"mixed", both({0})},
      {"churn", [] { return median([] { churn<<<1056, BLOCK>>>(allocator, 64, BLOCK); }); }},
      {"single", [] { return median([] { churn<<<1056, BLOCK>>>(allocator, 1024, 1); }); }},
      {"cold_64", cold},
      {"fixed_20k", both({20000, 1 << 17})},
      {"fixed_64k", both({64 << 10, 1 << 16})},
      {"fixed_1m", both({1 << 20, 1 << 12})},
      {"fixed_16m", both({16 << 20, 1 << 8})},
      {"scattered_free_64", both({64, MILLION, 1, 0x9e3779b1})},
      {"fragmented_1k", fragmented},
      {"one_lane_64", both({64, MILLION / 8, 32})},
      {"ten_million_64", both({64, 10 * MILLION})},
#ifdef ALLOCATOR_REALLOCATES
      {"realloc_growth", [] { return median([] { grow<<<1056, BLOCK>>>(allocator); }); }},
#endif
#ifdef ALLOCATOR_REPORTS_HELD
      {"held_over_live_mixed_2g", [] { return held_over_live({0}); }},
      {"mib_held_for_1m_mixed", [] { return held_mebibytes({0, 512}); }},
      {"mib_held_for_1m_16", [] { return held_mebibytes({16, 1 << 16}); }},
#endif
  };
  CHECK_CUDA(cudaMalloc(&pointers, 10 * MILLION * sizeof *pointers));
  allocator = make_allocator(POOL);
  CHECK_CUDA(cudaDeviceSynchronize());
  for (int at = 1; at < count; at++) {
    const auto workload = workloads.find(arguments[at]);
    if (workload == workloads.end())
      continue;
    const double figure = workload->second();
    unsigned failed, none = 0;
    CHECK_CUDA(cudaMemcpyFromSymbol(&failed, failures, sizeof failed));
    CHECK_CUDA(cudaMemcpyToSymbol(failures, &none, sizeof none));
    printf("%s %s figure=%.4f\n", arguments[at], failed ? "FAIL" : "ok", figure);
    fflush(stdout);
  }
}

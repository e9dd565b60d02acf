// The allocators of C, C++ and OpenMP.
#include "check.h"
#include <new>

#pragma omp requires dynamic_allocators

#pragma omp declare target
struct alignas(256) Wide {
  int value = 7;
};

// Keeps the optimiser from removing an allocation or assuming its result.
template <class T> static T *opaque(T *pointer) {
  T *volatile kept = pointer;
  return kept;
}

static unsigned char *checked(void *block, size_t align, size_t bytes = 0, int fill = 0) {
  unsigned char *start = opaque(static_cast<unsigned char *>(block));
  CHECK(start && reinterpret_cast<uintptr_t>(start) % align == 0);
  for (size_t i = 0; i < bytes; i++)
    CHECK(start[i] == fill);
  return start;
}

static void use_new(size_t bytes) {
  delete opaque(new long(3));
  delete[] checked(new unsigned char[bytes](), 16, bytes);
  delete[] checked(new (std::nothrow) unsigned char[bytes], 16);
  Wide *one = opaque(new Wide), *several = opaque(new Wide[3]);
  checked(one, 256), checked(several, 256);
  CHECK(one->value + several[2].value == 14);
  delete one;
  delete[] several;
}

static void use_omp(size_t bytes) {
  void *block = checked(omp_calloc(bytes + 1, 1, omp_default_mem_alloc), 16, bytes + 1);
  memset(block, 9, bytes + 1);
  block = omp_realloc(block, 3 * bytes + 1, omp_large_cap_mem_alloc, omp_default_mem_alloc);
  omp_free(checked(block, 16, bytes + 1, 9), omp_large_cap_mem_alloc);
  omp_free(checked(omp_aligned_alloc(512, bytes + 1, omp_high_bw_mem_alloc), 512));
  CHECK(!opaque(omp_alloc(0, omp_default_mem_alloc)));
}

static void use_traits(size_t bytes) {
  omp_alloctrait_t traits[] = {{omp_atk_fallback, omp_atv_null_fb}, {omp_atk_alignment, 1024},
                               {omp_atk_pool_size, 1 << 20}};
  const omp_allocator_handle_t aligned = omp_init_allocator(omp_default_mem_space, 2, traits);
  omp_free(checked(omp_calloc(bytes + 1, 1, aligned), 1024, bytes + 1), aligned);
  void *block = memset(omp_alloc(bytes + 1, omp_default_mem_alloc), 4, bytes + 1);
  block = omp_realloc(block, bytes + 1, aligned, omp_default_mem_alloc);
  omp_free(checked(block, 1024, bytes + 1, 4));
  CHECK(!opaque(omp_alloc(SIZE_MAX / 4, aligned)));
  omp_destroy_allocator(aligned);
  CHECK(omp_init_allocator(omp_default_mem_space, 3, traits) == omp_null_allocator);
}

#ifndef VENDOR_HEAP
static void use_c(size_t bytes) {
  void *block = checked(calloc(bytes, 1), 16, bytes);
  memset(block, 5, bytes);
  block = checked(realloc(block, 2 * bytes + 100), 16, bytes, 5);
  CHECK(!opaque(realloc(block, SIZE_MAX / 4)));
  free(checked(block, 16, bytes, 5));
  free(checked(aligned_alloc(4096, bytes), 4096));
  CHECK(!opaque(calloc(SIZE_MAX / 2 + bytes % 2, 4)) && !opaque(malloc(SIZE_MAX / 2 - bytes)));
}
#endif
#pragma omp end declare target

int main() {
#ifdef VENDOR_HEAP
  const int threads = 40; // NVIDIA's heap is small
#else
  const int threads = 4000;
#endif
#pragma omp target teams distribute parallel for
  for (int i = 0; i < threads; i++) {
    const size_t bytes = i % 500 == 39 ? 70000 : i * 37 % 700;
    free(checked(malloc(bytes + 1), 16));
    use_new(bytes);
    use_omp(bytes);
    if (i % 16 == 7)
      use_traits(bytes);
#ifndef VENDOR_HEAP
    use_c(bytes);
#endif
  }
}

/* warpstack: a data-sharing stack and a heap for GPU code.
 *
 * This header is C99, C++ and CUDA. Its functions run in OpenMP target regions, in CUDA kernels and
 * on host threads; docs/c-api.md says which library each needs. Nothing has to be initialised, but
 * a CUDA program calls warpstack_start if it needs more than 48 MiB.
 *
 * SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception */
#ifndef WARPSTACK_H
#define WARPSTACK_H

#include <stddef.h>
#include <stdint.h>

#if defined(__CUDACC__) || defined(__CUDA__)
#define WARPSTACK_API __attribute__((host)) __attribute__((device))
#else
#define WARPSTACK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _OPENMP
#pragma omp declare target
#endif

/* ---- The stack ---------------------------------------------------------------------------------
 *
 * A frame is memory that every thread of the block can reach. It is aligned to 16 bytes, and to the
 * largest power of two up to 128 that divides its size. Any lanes of a warp may push, with any
 * sizes, 0 included. A push never returns NULL: if it cannot be served, it ends the kernel with a
 * message. The thread that pushed a frame pops it, in any order, before the thread ends. */

/* Gives the calling thread a frame. With a nonzero UseSharedMemory, a small frame may lie in shared
 * memory; with 0 it lies in global memory. */
WARPSTACK_API void *warpstack_push(size_t DataSize, int16_t UseSharedMemory);

/* Gives a frame back. */
WARPSTACK_API void warpstack_pop(void *FrameStart);

/* The same two, under the names that clang 8 to 12 emit. Those compilers keep the names for their
 * own use, which is one frame for a whole team. */
#if defined(_OPENMP) && defined(__clang__) && __clang_major__ <= 12
#define __kmpc_data_sharing_push_stack warpstack_push
#define __kmpc_data_sharing_pop_stack warpstack_pop
#else
WARPSTACK_API void *__kmpc_data_sharing_push_stack(size_t DataSize, int16_t UseSharedMemory);
WARPSTACK_API void __kmpc_data_sharing_pop_stack(void *FrameStart);
#endif

/* As a push, but lanes that ask for the same size together get the same frame, in which each uses
 * its own elements. The frame lives until every one of them has popped it. */
WARPSTACK_API void *__kmpc_data_sharing_coalesced_push_stack(size_t DataSize,
                                                             int16_t UseSharedMemory);

/* The push and pop that later clangs emit. The frame may lie in shared memory. */
WARPSTACK_API void *__kmpc_alloc_shared(size_t Bytes);
WARPSTACK_API void __kmpc_free_shared(void *FrameStart, size_t Bytes);

/* These have no effect, because the stack is always ready. */
WARPSTACK_API void __kmpc_data_sharing_init_stack(void);
WARPSTACK_API void __kmpc_data_sharing_init_stack_spmd(void);

/* Each warp keeps its frames in a chain of slots. The first, the root, is in shared memory. A slot's
 * Data follows this head, and holds frames from its start and the stack's records from its end. */
typedef struct __kmpc_data_sharing_slot {
  struct __kmpc_data_sharing_slot *Next; /* NULL in the tail */
  struct __kmpc_data_sharing_slot *Prev; /* NULL in the root */
  void *PrevSlotStackPtr;                /* where the previous slot's frames end */
  void *DataEnd;
} __kmpc_data_sharing_slot;

#define WARPSTACK_SLOT_DATA(slot) ((char *)(slot) + sizeof(__kmpc_data_sharing_slot))

/* The calling warp's current slot, or NULL if the warp has no live frame. It is for inspection, and
 * holds until any lane of the warp next pushes or pops. */
WARPSTACK_API const __kmpc_data_sharing_slot *warpstack_current_slot(void);

/* ---- The heap ----------------------------------------------------------------------------------
 *
 * These behave as their namesakes in C. A block is aligned to at least 16 bytes, and any thread of
 * any later kernel may free it. A request that cannot be served returns NULL, and a failed realloc
 * keeps the old block. Freeing what is not a live block ends the kernel with a message. */

WARPSTACK_API void *warpstack_malloc(size_t size);
WARPSTACK_API void *warpstack_calloc(size_t count, size_t size);
WARPSTACK_API void *warpstack_aligned_alloc(size_t alignment, size_t size);
WARPSTACK_API void *warpstack_realloc(void *block, size_t size);
WARPSTACK_API void warpstack_free(void *block);

/* Moves the heap to `size` bytes of the caller's device memory, and returns 1. It returns 0 and
 * changes nothing if a block is live or the region is too small. Call it from one warp, while no
 * other thread uses the heap or the stack. The vendor-heap build does not have it. */
WARPSTACK_API int warpstack_use_region(void *start, size_t size);

/* The bytes that the heap holds for blocks and stack slots. Exact while no thread is using it. */
WARPSTACK_API size_t warpstack_heap_held(void);

/* Gives the heap the slots that empty stacks have left for reuse. The heap also does this by itself
 * before it refuses a request. */
WARPSTACK_API void warpstack_trim(void);

/* The heap's figures, in bytes unless they are counts. The peaks of what is held are recorded only
 * on a GPU under WARPSTACK_STATS=1, and are 0 otherwise. */
typedef struct warpstack_stats {
  size_t Held, PeakHeld;         /* for blocks and stack slots */
  size_t Reserved, PeakReserved; /* taken from the GPU for them, used or not */
  size_t Limit;                  /* the most that can be reserved */
  size_t GrowthSteps;
  size_t LiveBlocks, LiveBytes;
  struct {
    size_t BlockBytes, LiveBlocks, PeakHeld;
  } Classes[40]; /* the size classes, which end at 32 KiB */
} warpstack_stats;

/* Fills in the figures, after a warpstack_trim. Call it from one thread. It reads the state of all
 * memory in use, and is exact while no other thread is using the heap. */
WARPSTACK_API void warpstack_heap_stats(warpstack_stats *stats);

/* For warpstack_start alone. */
WARPSTACK_API void *warpstack_find_link(void);

#ifdef _OPENMP
#pragma omp end declare target
#endif

/* ---- The host library --------------------------------------------------------------------------
 *
 * It maps memory for the heap while kernels run. An OpenMP program starts it by itself. */

/* Waits for the kernels of each GPU, and gives the driver the memory that this image's heap no longer
 * uses. In a CUDA program, no thread may launch a kernel that uses the heap meanwhile. */
void warpstack_release(void);

/* For warpstack_start alone. */
int warpstack_serve(void *link);

#ifdef __cplusplus
}
#endif

#if defined(__CUDACC__) || defined(__CUDA__)
template <class Pointer> __global__ void warpstack_link_kernel(Pointer *link) {
  *link = warpstack_find_link();
}

/* Lets the heap on the current GPU grow, and returns 1. It returns 0 if the heap must stay as it is.
 * Call it while no kernel is using the heap. Further calls for that GPU change nothing. */
template <class Pointer = void *> int warpstack_start() {
  Pointer *found, link = 0;
  if (cudaMalloc(&found, sizeof link) != cudaSuccess)
    return 0;
  warpstack_link_kernel<<<1, 1>>>(found);
  const bool read = cudaPeekAtLastError() == cudaSuccess &&
                    cudaMemcpy(&link, found, sizeof link, cudaMemcpyDeviceToHost) == cudaSuccess;
  cudaFree(found);
  return read && link && warpstack_serve(link);
}
#endif

#endif

// The header from CUDA C++. Each thread keeps a row of Pascal's triangle in a frame whose size is
// known only at run time, and a block's first thread hands its row to a later kernel on the heap.
#include <cstdio>
#include <warpstack.h>

__device__ long *kept_rows[4];

__global__ void fill_rows() {
  const int n = 10 + blockIdx.x + threadIdx.x % 8;
  const size_t bytes = (n + 1) * sizeof(long);
  long *row = static_cast<long *>(__kmpc_data_sharing_push_stack(bytes, 1));
  for (int i = 0; i <= n; i++) {
    row[i] = 1;
    for (int k = i - 1; k > 0; k--)
      row[k] += row[k - 1];
  }
  if (threadIdx.x == 0 && (kept_rows[blockIdx.x] = static_cast<long *>(warpstack_malloc(bytes))))
    memcpy(kept_rows[blockIdx.x], row, bytes);
  __kmpc_data_sharing_pop_stack(row);
}

__global__ void sum_rows(long *total) {
  for (int block = 0; block < 4; block++) {
    for (int k = 0; kept_rows[block] && k <= 10 + block; k++)
      *total += kept_rows[block][k];
    warpstack_free(kept_rows[block]);
  }
}

int main() {
  long total = 0, *on_device;
  warpstack_start(); // lets the heap grow beyond its first 48 MiB
  cudaMalloc(&on_device, sizeof total);
  cudaMemset(on_device, 0, sizeof total);
  fill_rows<<<4, 128>>>();
  sum_rows<<<1, 1>>>(on_device);
  const cudaError_t error = cudaMemcpy(&total, on_device, sizeof total, cudaMemcpyDeviceToHost);
  printf("rows 10 to 13 sum to %ld (%s)\n", total, cudaGetErrorString(error));
  return total != 1024 + 2048 + 4096 + 8192;
}

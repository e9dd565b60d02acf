/* Kernels that the simulator cannot run. */
#include <stdio.h>

#pragma omp declare target
__attribute__((noinline)) int lane_number(void) {
  int lane = 0;
#ifdef __NVPTX__
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  lane += __nvvm_read_ptx_sreg_smid();
#endif
  return lane + puts("only the host has this");
}
#pragma omp end declare target

int main(void) {
  int lane;
#pragma omp target map(from : lane)
  lane = lane_number();
  return lane;
}

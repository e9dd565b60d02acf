; Rust cannot declare a variable in shared or constant memory. The areas' sizes are those of `TeamArea::bytes`.

@warpstack_stack_area = internal addrspace(3) global [4096 x i8] undef, align 128
@warpstack_team_area = internal addrspace(3) global [128 x i8] undef, align 128
@warpstack_arguments_area = internal addrspace(3) global [256 x i8] undef, align 128
@warpstack_contexts_area = internal addrspace(3) global [4096 x i8] undef, align 128
@warpstack_loops_area = internal addrspace(3) global [8192 x i8] undef, align 128

define ptr @team_memory_stack() {
  ret ptr addrspacecast (ptr addrspace(3) @warpstack_stack_area to ptr)
}

define ptr @team_memory_team() {
  ret ptr addrspacecast (ptr addrspace(3) @warpstack_team_area to ptr)
}

define ptr @team_memory_arguments() {
  ret ptr addrspacecast (ptr addrspace(3) @warpstack_arguments_area to ptr)
}

define ptr @team_memory_contexts() {
  ret ptr addrspacecast (ptr addrspace(3) @warpstack_contexts_area to ptr)
}

define ptr @team_memory_loops() {
  ret ptr addrspacecast (ptr addrspace(3) @warpstack_loops_area to ptr)
}

; The host library finds this by name and fills it in, so the optimiser must assume nothing about it.
@__omp_rtl_device_environment = weak protected addrspace(4) externally_initialized global [6 x i64] zeroinitializer, align 8
@llvm.used = appending global [1 x ptr] [ptr addrspacecast (ptr addrspace(4) @__omp_rtl_device_environment to ptr)], section "llvm.metadata"

define ptr @device_environment_memory() {
  ret ptr addrspacecast (ptr addrspace(4) @__omp_rtl_device_environment to ptr)
}

@warpstack_dynamic_area = external addrspace(3) global [0 x i8], align 16

define ptr @team_memory_dynamic() {
  ret ptr addrspacecast (ptr addrspace(3) @warpstack_dynamic_area to ptr)
}

; What Rust cannot say on AMDGPU: an atomic's scope and address space, and the launch's constants.
; "agent" is the device, "workgroup" the block and "wavefront" the warp.

; ---- DeviceWord: global memory

define i64 @amdgpu_load(ptr %word) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = load atomic i64, ptr addrspace(1) %at syncscope("agent") monotonic, align 8
  ret i64 %old
}

define i64 @amdgpu_host_load(ptr %word) alwaysinline {
  %old = load atomic i64, ptr %word acquire, align 8
  ret i64 %old
}

define void @amdgpu_host_store(ptr %word, i64 %value) alwaysinline {
  store atomic i64 %value, ptr %word release, align 8
  ret void
}

define void @amdgpu_store(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  store atomic i64 %value, ptr addrspace(1) %at syncscope("agent") monotonic, align 8
  ret void
}

define i64 @amdgpu_compare_swap(ptr %word, i64 %expected, i64 %new) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %outcome = cmpxchg ptr addrspace(1) %at, i64 %expected, i64 %new syncscope("agent") monotonic monotonic
  %old = extractvalue { i64, i1 } %outcome, 0
  ret i64 %old
}

; Unless it is told that the memory is this device's, LLVM makes a compare-and-swap loop of most updates.
!0 = !{}

define i64 @amdgpu_add(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = atomicrmw add ptr addrspace(1) %at, i64 %value syncscope("agent") monotonic, !amdgpu.no.remote.memory !0
  ret i64 %old
}

define i64 @amdgpu_and(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = atomicrmw and ptr addrspace(1) %at, i64 %value syncscope("agent") monotonic, !amdgpu.no.remote.memory !0
  ret i64 %old
}

define i64 @amdgpu_or(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = atomicrmw or ptr addrspace(1) %at, i64 %value syncscope("agent") monotonic, !amdgpu.no.remote.memory !0
  ret i64 %old
}

define i64 @amdgpu_max(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = atomicrmw umax ptr addrspace(1) %at, i64 %value syncscope("agent") monotonic, !amdgpu.no.remote.memory !0
  ret i64 %old
}

define i64 @amdgpu_min(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = atomicrmw umin ptr addrspace(1) %at, i64 %value syncscope("agent") monotonic, !amdgpu.no.remote.memory !0
  ret i64 %old
}

define i64 @amdgpu_swap(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = atomicrmw xchg ptr addrspace(1) %at, i64 %value syncscope("agent") monotonic, !amdgpu.no.remote.memory !0
  ret i64 %old
}

define i64 @amdgpu_and_release(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = atomicrmw and ptr addrspace(1) %at, i64 %value syncscope("agent") release, !amdgpu.no.remote.memory !0
  ret i64 %old
}

define i64 @amdgpu_swap_release(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(1)
  %old = atomicrmw xchg ptr addrspace(1) %at, i64 %value syncscope("agent") release, !amdgpu.no.remote.memory !0
  ret i64 %old
}

; ---- TeamWord: shared memory

define i64 @amdgpu_team_load(ptr %word) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(3)
  %old = load atomic i64, ptr addrspace(3) %at syncscope("workgroup") monotonic, align 8
  ret i64 %old
}

define i64 @amdgpu_team_load_acquire(ptr %word) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(3)
  %old = load atomic i64, ptr addrspace(3) %at syncscope("workgroup") acquire, align 8
  ret i64 %old
}

define void @amdgpu_team_store(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(3)
  store atomic i64 %value, ptr addrspace(3) %at syncscope("workgroup") monotonic, align 8
  ret void
}

define void @amdgpu_team_store_release(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(3)
  store atomic i64 %value, ptr addrspace(3) %at syncscope("workgroup") release, align 8
  ret void
}

define i64 @amdgpu_team_swap_acquire(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(3)
  %old = atomicrmw xchg ptr addrspace(3) %at, i64 %value syncscope("workgroup") acquire
  ret i64 %old
}

define i64 @amdgpu_team_fetch_add(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(3)
  %old = atomicrmw add ptr addrspace(3) %at, i64 %value syncscope("workgroup") monotonic
  ret i64 %old
}

define i64 @amdgpu_team_fetch_add_ordered(ptr %word, i64 %value) alwaysinline {
  %at = addrspacecast ptr %word to ptr addrspace(3)
  %old = atomicrmw add ptr addrspace(3) %at, i64 %value syncscope("workgroup") acq_rel
  ret i64 %old
}

; ---- ProgramWord: memory of any kind

define i32 @amdgpu_program_load(ptr %word) alwaysinline {
  %old = load atomic i32, ptr %word syncscope("agent") monotonic, align 4
  ret i32 %old
}

define void @amdgpu_program_store(ptr %word, i32 %value) alwaysinline {
  store atomic i32 %value, ptr %word syncscope("agent") monotonic, align 4
  ret void
}

define i32 @amdgpu_program_swap(ptr %word, i32 %value) alwaysinline {
  %old = atomicrmw xchg ptr %word, i32 %value syncscope("agent") monotonic
  ret i32 %old
}

define i32 @amdgpu_program_increment(ptr %word) alwaysinline {
  %old = atomicrmw add ptr %word, i32 1 syncscope("agent") monotonic
  ret i32 %old
}

; ---- Fences and barriers

define void @amdgpu_device_fence() alwaysinline {
  fence syncscope("agent") acq_rel
  ret void
}

define void @amdgpu_system_fence() alwaysinline {
  fence seq_cst
  ret void
}

; The instructions order no memory. Each release's partner is the acquire of the others that wait.
define void @amdgpu_barrier() alwaysinline convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

define void @amdgpu_wave_barrier() alwaysinline convergent {
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  ret void
}

; ---- The launch. From code object version 5 on, a kernel's hidden arguments start with these sizes.

%Sizes = type { [3 x i32], [3 x i16] }

define i32 @amdgpu_grid_size(i32 %axis) alwaysinline {
  %sizes = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %at = getelementptr inbounds %Sizes, ptr addrspace(4) %sizes, i32 0, i32 0, i32 %axis
  %blocks = load i32, ptr addrspace(4) %at, !invariant.load !0, !noundef !0
  ret i32 %blocks
}

define i32 @amdgpu_block_size(i32 %axis) alwaysinline {
  %sizes = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %at = getelementptr inbounds %Sizes, ptr addrspace(4) %sizes, i32 0, i32 1, i32 %axis
  %narrow = load i16, ptr addrspace(4) %at, !invariant.load !0, !noundef !0, !range !{i16 1, i16 1025}
  %threads = zext i16 %narrow to i32
  ret i32 %threads
}

define i64 @amdgpu_packet_address() alwaysinline {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %address = ptrtoint ptr addrspace(4) %packet to i64
  ret i64 %address
}

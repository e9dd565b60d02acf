//! The entries that start and end kernels and parallel regions.
//!
//! LLVM's OpenMP optimiser knows these by name and exact type. It must still see the calls of those
//! marked `inline(never)`, and lets them be inlined afterwards.

use super::{Ident, Pointer};
use crate::gpu;
use crate::omp;
use crate::omp::context::{Context, Flag};
use crate::omp::kernel::{self, KernelEnvironment, LaunchEnvironment, Mode, Role};
use crate::omp::parallel::{self, Argument};
use core::ffi::c_void;
use core::ptr::{null, null_mut};

/// `target_init`'s answer to the threads that run the kernel's body.
const RUN_BODY: i32 = -1;

/// Calls the entries whose callers the optimiser adds at link time. It skips a rewrite if one is
/// undefined, and the linker drops whatever has no caller before the optimiser runs.
#[inline]
fn keep_late_entries() {
    // SAFETY: never executed.
    unsafe {
        let threads = __kmpc_get_hardware_num_threads_in_block() - __kmpc_get_warp_size();
        __kmpc_barrier_simple_spmd(null(), __kmpc_get_hardware_thread_id_in_block());
        __kmpc_barrier_simple_generic(null(), threads);
        __kmpc_kernel_parallel(core::hint::black_box(null_mut()));
        __kmpc_kernel_end_parallel();
    }
}

/// The threads that a region's `if` and `num_threads` clauses ask for.
#[inline(always)]
fn requested(enabled: i32, threads: i32) -> Option<u32> {
    if enabled == 0 { Some(1) } else { (threads > 0).then_some(threads as u32) }
}

device_entries! {
    #[inline(never)]
    fn __kmpc_target_init(environment: *const KernelEnvironment, launch: *const LaunchEnvironment) -> i32 {
        // SAFETY: the compiler's record of this kernel.
        let environment = unsafe { &*environment };
        if environment.mode == Mode::NONE {
            keep_late_entries();
        }
        match kernel::start(environment.mode, launch) {
            Role::Body => return RUN_BODY,
            // SAFETY: without a loop of its own, the kernel's work tokens are real functions.
            Role::Worker if environment.runtime_runs_workers != 0 => unsafe { kernel::work_until_dismissed() },
            Role::Worker | Role::Idle => {}
        }
        omp::hardware_thread() as i32
    }

    #[inline(never)]
    fn __kmpc_target_deinit() {
        kernel::end();
    }

    // `cargo xtask dist` marks these two `alwaysinline`, which rustc refuses on an exported function.
    fn __kmpc_parallel_60(
        _: Ident, _thread: i32, enabled: i32, threads: i32, _bind: i32, body: Pointer, wrapper: Pointer,
        arguments: *const Argument, count: usize, _strict: i32,
    ) {
        // SAFETY: the entry's contract.
        unsafe { parallel::run(requested(enabled, threads), body, wrapper, arguments, count) }
    }

    fn __kmpc_parallel_51(
        _: Ident, _thread: i32, enabled: i32, threads: i32, _bind: i32, body: Pointer, wrapper: Pointer,
        arguments: *const Argument, count: usize,
    ) {
        // SAFETY: the entry's contract.
        unsafe { parallel::run(requested(enabled, threads), body, wrapper, arguments, count) }
    }

    #[inline(never)]
    fn __kmpc_kernel_parallel(work: *mut *const c_void) -> bool {
        let (token, takes_part) = kernel::fetch_work();
        // SAFETY: the entry's contract.
        unsafe { work.write(token) };
        takes_part
    }

    // A worker's context is replaced when it next fetches work, so there is nothing to restore.
    #[inline(never)]
    fn __kmpc_kernel_end_parallel() {
        // An entry with no effect would lose its call in `keep_late_entries`.
        core::hint::black_box(());
    }

    fn __kmpc_get_shared_variables(arguments: *mut *mut Argument) {
        // SAFETY: the entry's contract.
        unsafe { arguments.write(parallel::shared_arguments()) }
    }

    #[inline(never)]
    fn __kmpc_barrier_simple_spmd(_: Ident, _thread: i32) {
        gpu::converged_barrier();
    }

    #[inline(never)]
    fn __kmpc_barrier_simple_generic(_: Ident, _thread: i32) {
        gpu::barrier();
    }

    #[inline(never)]
    fn __kmpc_get_hardware_thread_id_in_block() -> i32 {
        omp::hardware_thread() as i32
    }

    #[inline(never)]
    fn __kmpc_get_hardware_num_threads_in_block() -> i32 {
        omp::hardware_threads() as i32
    }

    #[inline(never)]
    fn __kmpc_get_warp_size() -> i32 {
        gpu::warp_width() as i32
    }

    // Generated code only hands this number back to the runtime, which ignores it.
    fn __kmpc_global_thread_num(_: Ident) -> i32 {
        omp::hardware_thread() as i32
    }

    fn __kmpc_is_spmd_exec_mode() -> i8 {
        Context::current().has(Flag::Spmd).into()
    }

    fn __kmpc_parallel_level(_: Ident, _thread: i32) -> i16 {
        Context::current().level() as i16
    }

    fn __llvm_omp_indirect_call_lookup(function: Pointer) -> Pointer {
        omp::device::translate_function(function as usize) as Pointer
    }
}

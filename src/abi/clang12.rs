//! The entries of clang 8 to 12.
//!
//! `NAME__clangN` stands for `NAME` in code from clang N and older, where its type or meaning differs
//! from a later clang's. `warpstack cc` renames the calls.

use super::header::memory;
use super::{Ident, Pointer};
use crate::gpu::{self, Lanes, ProgramWord};
use crate::omp::context::{Context, Flag};
use crate::omp::kernel::Mode;
use crate::omp::parallel::{self, Argument};
use crate::omp::reduction::{Buffer, GatherFn, ShuffleFn, SlotFn, Variables};
use crate::omp::sync::Lock;
use crate::omp::{self, kernel, team_frame};
use crate::stack::Memory;
use core::ffi::c_void;
use core::ptr::null;

/// In a location's flags, it marks a `distribute` loop.
const DISTRIBUTE: i32 = 0x800;

/// These compilers give an image one reduction buffer, so one counter goes with it.
static DELIVERED: ProgramWord = ProgramWord::new(0);

/// Their SPMD kernels call the parallel region's body directly.
fn start_spmd() {
    kernel::start(Mode::SPMD, null());
    Context::current().in_team(omp::hardware_threads()).install();
}

fn runs_for_team() -> bool {
    !Context::current().has(Flag::Spmd) || omp::hardware_thread() == 0
}

device_entries! {
    fn __kmpc_kernel_init(_workers: i32, _full_runtime: i16) {
        kernel::start(Mode::GENERIC, null());
    }

    fn __kmpc_kernel_deinit(_full_runtime: i16) { kernel::dismiss_workers() }
    fn __kmpc_spmd_kernel_init(_threads: i32, _full_runtime: i16) { start_spmd() }
    fn __kmpc_spmd_kernel_init__clang11(_threads: i32, _full_runtime: i16, _data_sharing: i16) { start_spmd() }
    // An SPMD kernel has no workers to dismiss.
    fn __kmpc_spmd_kernel_deinit_v2(_full_runtime: i16) {}

    fn __kmpc_kernel_prepare_parallel(wrapper: Pointer) { parallel::prepare_region(wrapper) }
    fn __kmpc_kernel_prepare_parallel__clang10(wrapper: Pointer, _: i16) { parallel::prepare_region(wrapper) }

    fn __kmpc_kernel_parallel__clang10(work: *mut *const c_void, _: i16) -> bool {
        // SAFETY: the same contract.
        unsafe { super::kernel::__kmpc_kernel_parallel(work) }
    }

    // The main thread and the workers reach this from different places.
    fn __kmpc_barrier_simple_spmd__clang12(_: Ident, _thread: i32) { gpu::barrier() }

    fn __kmpc_push_num_threads(_: Ident, _thread: i32, threads: i32) {
        parallel::push_requested_threads(threads.max(0) as u32);
    }

    // Threads are not bound to places.
    fn __kmpc_push_proc_bind(_: Ident, _thread: i32, _bind: i32) {}
    fn __kmpc_serialized_parallel(_: Ident, _thread: i32) { parallel::enter_serial_region() }
    fn __kmpc_end_serialized_parallel(_: Ident, _thread: i32) { parallel::leave_serial_region() }

    fn __kmpc_begin_sharing_variables(arguments: &mut *mut Argument, count: usize) {
        *arguments = parallel::begin_sharing(count);
    }

    fn __kmpc_end_sharing_variables() { parallel::end_sharing() }

    fn __kmpc_data_sharing_push_stack__clang12(bytes: usize, use_shared: i16) -> *mut u8 {
        team_frame::push(bytes, memory(use_shared))
    }

    // In a generic kernel this also pops the coalesced push, which an SPMD kernel never makes.
    fn __kmpc_data_sharing_pop_stack__clang12(frame: *mut u8) {
        // SAFETY: the entry's contract.
        unsafe { team_frame::pop(Some(frame)) }
    }

    fn __kmpc_get_team_static_memory(_spmd: i16, buffer: *mut u8, bytes: usize, is_shared: i16, frame: *mut *mut u8) {
        let memory = if is_shared != 0 { buffer } else { team_frame::push(bytes, Memory::PreferShared) };
        // SAFETY: the entry's contract. All callers store the same address.
        unsafe { frame.write(memory) }
    }

    fn __kmpc_restore_team_static_memory(_spmd: i16, is_shared: i16) {
        if is_shared == 0 {
            // SAFETY: the entry's contract.
            unsafe { team_frame::pop(None) }
        }
    }

    // After a `distribute` loop, every thread copies `lastprivate` values out of the team's frame.
    fn __kmpc_for_static_fini__clang12(location: Ident, _thread: i32) {
        // SAFETY: the entry's contract.
        if unsafe { (*location).flags } & DISTRIBUTE != 0 {
            team_frame::finish_writes();
        }
    }

    fn __kmpc_warp_active_thread_mask__clang12() -> u32 { Lanes::active().0 as u32 }
    fn __kmpc_syncwarp__clang12(lanes: u32) { Lanes(lanes.into()).sync() }

    fn __kmpc_nvptx_parallel_reduce_nowait_v2__clang12(
        _: Ident, _thread: i32, _count: i32, _bytes: usize, list: Pointer, shuffle: ShuffleFn, gather: GatherFn,
    ) -> i32 {
        Variables { list, shuffle, gather }.reduce_in_team().into()
    }

    fn __kmpc_nvptx_teams_reduce_nowait_v2__clang12(
        _: Ident, _thread: i32, memory: Pointer, slots: u32, list: Pointer, shuffle: ShuffleFn, gather: GatherFn,
        store: SlotFn, add_to: SlotFn, load: SlotFn, add_from: SlotFn,
    ) -> i32 {
        let buffer = Buffer { memory, slots, delivered: &DELIVERED, store, add_to, load, add_from };
        Variables { list, shuffle, gather }.reduce_across_teams(buffer).into()
    }

    // The reduction holds nothing once it has returned.
    fn __kmpc_nvptx_end_reduce_nowait(_thread: i32) {}

    // With clang 8, each team updates the original variables under a lock.
    fn __kmpc_nvptx_teams_reduce_nowait_simple(_: Ident, _thread: i32, lock: &Lock) -> i32 {
        runs_for_team().then(|| lock.acquire()).is_some().into()
    }

    fn __kmpc_nvptx_teams_end_reduce_nowait_simple(_: Ident, _thread: i32, lock: &Lock) { lock.release() }
}

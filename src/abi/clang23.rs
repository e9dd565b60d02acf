//! The entries that clang 23 calls in place of earlier ones.

use super::{Ident, Pointer};
use crate::gpu::ProgramWord;
use crate::omp::kernel::launch_environment;
use crate::omp::reduction::{Buffer, GatherFn, ShuffleFn, SlotFn, Variables};
use crate::omp::teams;

/// The start of what LLVM 23's host library supplies for each launch.
#[repr(C)]
struct LaunchEnvironment {
    /// It has a slot for each team.
    reduction_buffer: Pointer,
    fallback_memory: Pointer,
    /// Zero at launch.
    teams_done: ProgramWord,
}

device_entries! {
    fn __kmpc_gpu_xteam_reduce_nowait(
        _: Ident, list: Pointer, shuffle: ShuffleFn, gather: GatherFn, store: SlotFn, load: SlotFn, add_from: SlotFn,
    ) -> i32 {
        // SAFETY: the host supplies an environment to a kernel that makes this call.
        let launch = unsafe { &*launch_environment().cast::<LaunchEnvironment>() };
        let (memory, delivered) = (launch.reduction_buffer, &launch.teams_done);
        // No team shares a slot, so `add_to` is never called.
        let buffer = Buffer { memory, slots: teams(), delivered, store, add_to: store, load, add_from };
        Variables { list, shuffle, gather }.reduce_across_teams(buffer).into()
    }
}

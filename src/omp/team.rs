//! The state that a team's threads share. Each field is written before it is read, because the
//! memory starts out stale.

use super::context::Context;
use super::dispatch::{RunSchedule, SharedLoop};
use super::kernel::{LaunchEnvironment, Mode};
use crate::gpu::{self, TeamArea, TeamWord};
use core::ffi::c_void;

#[repr(C)]
pub struct Team {
    /// What the workers run next, or null when the kernel is over. It is only a token: the
    /// optimiser may put an address that is not a function's here.
    pub work: *const c_void,
    /// The variables that the work shares.
    pub arguments: *mut *mut c_void,
    /// The workers' context for that work.
    pub work_context: Context,
    /// The `num_threads` clause of the next region, or 0. Only clang 12 and older pass it apart.
    pub pushed_threads: u32,
    pub mode: Mode,
    pub launch: *const LaunchEnvironment,
    /// Arrivals at the barriers of a region that the hardware cannot count.
    pub arrivals: TeamWord,
    /// A value on its way from one thread to the others.
    pub broadcast: *mut c_void,
    /// The frame of [`super::team_frame`], for callers that do not keep it.
    pub frame: *mut u8,
    pub run_schedule: RunSchedule,
    pub shared_loop: SharedLoop,
}

const _: () = assert!(size_of::<Team>() <= TeamArea::Team.bytes());

/// The calling thread's team. Barriers order the accesses to it.
#[inline]
pub fn team() -> *mut Team {
    gpu::team_memory(TeamArea::Team).cast()
}

//! The start and end of a kernel, and the life of a generic kernel's workers.

use super::context::{Context, Flag};
use super::team::team;
use super::{hardware_thread, hardware_threads};
use crate::gpu::{self, ProgramWord};
use crate::stack;
use core::ffi::c_void;

/// The start of what the compiler records about a kernel. The optimiser rewrites it until link time.
#[repr(C)]
pub struct KernelEnvironment {
    /// Nonzero unless the kernel has a worker loop of its own.
    pub runtime_runs_workers: u8,
    /// Nonzero if parallel regions may nest.
    pub may_nest: u8,
    /// How it runs.
    pub mode: Mode,
}

/// How a kernel was written, and how it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Mode(u8);

impl Mode {
    /// No kernel has this mode.
    pub const NONE: Self = Self(0);
    /// The main thread runs the sequential code.
    pub const GENERIC: Self = Self(1);
    /// Every thread runs the sequential code, on variables of its own.
    pub const SPMD: Self = Self(2);

    /// The optimiser turns some generic kernels SPMD. Their threads share the main thread's variables.
    #[inline]
    fn runs_spmd(self) -> bool {
        self.0 & Self::SPMD.0 != 0
    }
}

/// What the host supplies for each launch of a kernel that reduces across teams.
#[repr(C)]
pub struct LaunchEnvironment {
    /// Zero at launch.
    pub counters: [ProgramWord; 2],
    /// Room for the teams' partial results.
    pub reduction_buffer: *mut c_void,
}

/// What a thread does in its kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It runs the kernel's body.
    Body,
    /// It runs parallel regions.
    Worker,
    /// It has nothing to do.
    Idle,
}

/// Starts a kernel on the calling thread.
///
/// Every thread that runs the body writes the same values, so no barrier is needed.
#[inline]
pub fn start(mode: Mode, launch: *const LaunchEnvironment) -> Role {
    let spmd = mode.runs_spmd();
    let main_thread = (hardware_threads() - 1) & !(gpu::warp_width() - 1);
    if !spmd && hardware_thread() != main_thread {
        let workers = hardware_threads().saturating_sub(gpu::warp_width());
        return if hardware_thread() < workers { Role::Worker } else { Role::Idle };
    }
    Context::initial(spmd).install();
    // SAFETY: the team's memory.
    unsafe {
        (*team()).mode = mode;
        (*team()).launch = launch;
        (*team()).pushed_threads = 0;
    }
    Role::Body
}

/// Ends a kernel on a thread that has run its body.
#[inline]
pub fn end() {
    stack::global().end_thread();
    if !Context::current().has(Flag::Spmd) {
        dismiss_workers();
    }
}

/// Tells a generic kernel's workers that it is over. They see that once the main thread has exited
/// or reached their barrier.
#[inline]
pub fn dismiss_workers() {
    publish_work(core::ptr::null(), Context::initial(false));
}

/// Sets what the workers find after their next barrier.
#[inline]
pub(super) fn publish_work(work: *const c_void, context: Context) {
    // SAFETY: the team's memory. Volatile, because the optimiser may add the only reader later.
    unsafe {
        (&raw mut (*team()).work).write_volatile(work);
        (&raw mut (*team()).work_context).write_volatile(context);
    }
}

/// The work that a worker has been woken for, which is null at the kernel's end, and whether this
/// worker takes part in it.
#[inline]
pub fn fetch_work() -> (*const c_void, bool) {
    // SAFETY: the team's memory, which the main thread wrote before the workers' barrier.
    let (work, context) = unsafe { ((*team()).work, (*team()).work_context.of_worker()) };
    context.install();
    if work.is_null() {
        stack::global().end_thread();
    }
    (work, hardware_thread() < context.team_size())
}

/// Runs parallel regions until the kernel is over.
///
/// # Safety
/// The caller is a worker, and each published work is a region's wrapper function.
#[inline]
pub unsafe fn work_until_dismissed() {
    loop {
        gpu::barrier();
        let (work, takes_part) = fetch_work();
        if work.is_null() {
            return;
        }
        if takes_part {
            // SAFETY: the caller's promise.
            let wrapper: extern "C" fn(u16, u32) = unsafe { core::mem::transmute(work) };
            wrapper(0, hardware_thread());
        }
        gpu::barrier();
    }
}

/// The kernel's mode.
#[inline]
pub(super) fn mode() -> Mode {
    // SAFETY: the team's memory, written by `start`.
    unsafe { (*team()).mode }
}

/// The kernel's launch environment. It is valid only if the kernel reduces across teams.
#[inline]
pub fn launch_environment() -> *const LaunchEnvironment {
    // SAFETY: the team's memory, written by `start`.
    unsafe { (*team()).launch }
}

//! Parallel regions.

use super::context::{Context, Flag};
use super::kernel::publish_work;
use super::team::team;
use super::{hardware_thread, hardware_threads, outlined, sync};
use crate::gpu::{self, TeamArea};
use crate::stack::{self, Memory};
use core::ffi::c_void;

/// A captured variable, as generated code passes it.
pub type Argument = *mut c_void;

/// The threads that a region gets in `context` when it asks for `requested`, or for none.
#[inline]
fn granted(context: Context, requested: Option<u32>) -> u32 {
    if context.level() != 0 || context.has(Flag::SerialOnly) {
        return 1;
    }
    requested.unwrap_or(context.max_threads()).min(context.thread_limit())
}

/// Runs a parallel region that asks for `requested` threads. The calling thread runs its share
/// through `body`; a generic kernel's workers run theirs through `wrapper`.
///
/// # Safety
/// `arguments` holds `count` of them, and `wrapper` and `body` are the same region.
#[inline(always)]
pub unsafe fn run(
    requested: Option<u32>,
    body: *const c_void,
    wrapper: *const c_void,
    arguments: *const Argument,
    count: usize,
) {
    let outer = Context::current();
    let threads = granted(outer, requested);
    let spmd_team = outer.has(Flag::Spmd) && outer.level() == 0;
    if spmd_team || threads == 1 {
        // Only a kernel that is written SPMD has regions without a wrapper. It is one region, or one
        // for each chunk of a `distribute` loop, with nothing around them that a barrier must order.
        let ordered = spmd_team && !(wrapper.is_null() && threads == hardware_threads());
        // One call of `body` serves all cases, so that the region's code is inlined once.
        if !ordered || enter_spmd_team(threads) {
            let inner = if spmd_team { outer.in_team(threads) } else { outer.in_serial_region() };
            inner.install();
            // SAFETY: the caller's promise.
            unsafe { outlined::call(body, inner.thread_number(), arguments, count) };
        }
        if ordered {
            gpu::converged_barrier();
        }
        outer.install();
    } else {
        let shared = begin_sharing(count);
        for index in 0..count {
            // SAFETY: both hold `count` arguments.
            unsafe { shared.add(index).write(arguments.add(index).read()) };
        }
        prepare_workers(wrapper, outer, threads);
        // The workers start after the first barrier, and are done at the second.
        gpu::barrier();
        gpu::barrier();
        if count > INLINE_ARGUMENTS {
            end_sharing();
        }
        outer.install();
    }
}

/// Starts a region of `threads` that every thread of an SPMD block calls, and returns whether the
/// caller is one of them.
#[inline]
fn enter_spmd_team(threads: u32) -> bool {
    if threads != hardware_threads() && hardware_thread() == 0 {
        sync::reset_barrier(threads);
    }
    gpu::converged_barrier();
    threads == hardware_threads() || hardware_thread() < threads
}

/// Runs `body` on the first `threads` of an SPMD block, as a parallel region. All threads call it.
#[inline]
pub(super) fn on_spmd_team(threads: u32, body: impl FnOnce()) {
    let outer = Context::current();
    if enter_spmd_team(threads) {
        outer.in_team(threads).install();
        body();
    }
    outer.install();
}

#[inline]
fn prepare_workers(wrapper: *const c_void, outer: Context, threads: u32) {
    sync::reset_barrier(threads);
    publish_work(wrapper, outer.in_team(threads));
}

/// Sets the `num_threads` clause for [`prepare_region`].
#[inline]
pub fn push_requested_threads(threads: u32) {
    let context = Context::current();
    if context.level() == 0 {
        // SAFETY: the team's memory. At level 0 its threads all write the same value.
        unsafe { (*team()).pushed_threads = threads };
    }
}

/// Takes the clause that [`push_requested_threads`] set.
#[inline]
fn take_requested_threads() -> Option<u32> {
    // SAFETY: the team's memory, and the caller is its main thread.
    Some(unsafe { (&raw mut (*team()).pushed_threads).replace(0) }).filter(|&threads| threads != 0)
}

/// Publishes a region for generated code that passes the workers' barriers itself.
#[inline]
pub fn prepare_region(wrapper: *const c_void) {
    let outer = Context::current();
    prepare_workers(wrapper, outer, granted(outer, take_requested_threads()));
}

/// Enters a region that generated code runs on the calling thread alone.
#[inline]
pub fn enter_serial_region() {
    let outer = Context::current();
    if outer.level() == 0 {
        take_requested_threads();
    }
    outer.in_serial_region().install();
}

/// Leaves the region that [`enter_serial_region`] entered.
#[inline]
pub fn leave_serial_region() {
    Context::current().after_serial_region().install();
}

/// The arguments that fit in the team's own memory. More go on the data-sharing stack.
const INLINE_ARGUMENTS: usize = TeamArea::Arguments.bytes() / size_of::<Argument>();

#[inline]
fn inline_arguments() -> *mut Argument {
    gpu::team_memory(TeamArea::Arguments).cast()
}

/// Gives the main thread room for `count` arguments, which the workers find with [`shared_arguments`].
#[inline]
pub fn begin_sharing(count: usize) -> *mut Argument {
    let shared = match count {
        ..=INLINE_ARGUMENTS => inline_arguments(),
        _ => stack::global().push(count * size_of::<Argument>(), Memory::PreferShared).cast(),
    };
    // SAFETY: the team's memory, which no worker reads before its next barrier.
    unsafe { (*team()).arguments = shared };
    shared
}

/// Gives back the room from [`begin_sharing`], once the region is over.
#[inline]
pub fn end_sharing() {
    let shared = shared_arguments();
    if shared != inline_arguments() {
        // SAFETY: `begin_sharing` pushed it on this thread, and the workers are done with it.
        unsafe { stack::global().pop(shared.cast()) };
    }
}

/// The arguments of the region that the workers are running.
#[inline]
pub fn shared_arguments() -> *mut Argument {
    // SAFETY: the team's memory.
    unsafe { (*team()).arguments }
}

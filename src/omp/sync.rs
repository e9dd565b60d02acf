//! Barriers, locks and broadcasts.

use super::context::Context;
use super::hardware_thread;
use super::team::team;
use crate::gpu::{self, Lanes, ProgramWord, TeamWord};
use core::ffi::c_void;

#[inline]
fn arrivals() -> &'static TeamWord {
    // SAFETY: the team's memory, and any bits are a valid word.
    unsafe { &(*team()).arrivals }
}

/// Whether the hardware can count any team of `threads`.
#[inline]
fn fills_warps(threads: u32) -> bool {
    gpu::has_warps_barrier() && threads & (gpu::warp_width() - 1) == 0
}

/// Readies [`barrier`] for a region of `threads` that has yet to start.
#[inline]
pub(super) fn reset_barrier(threads: u32) {
    if !fills_warps(threads) {
        arrivals().store(0);
    }
}

/// Waits for the threads of the innermost team.
#[inline]
pub fn barrier() {
    let context = Context::current();
    if context.team_is_block() {
        return gpu::barrier();
    }
    let threads = context.team_size();
    if threads == 1 {
        return;
    }
    // In the second case, the last warp's other lanes have exited or do not exist.
    if fills_warps(threads) || gpu::has_warps_barrier() && threads == context.thread_limit() {
        gpu::warps_barrier(gpu::warp_of(threads - 1) + 1);
    } else {
        counted_barrier(threads);
    }
}

/// A barrier for a team that the hardware cannot count, such as one that ends in the middle of a warp.
#[inline(never)]
fn counted_barrier(threads: u32) {
    let lanes = Lanes::of_warp(hardware_thread(), threads);
    lanes.sync();
    if lanes.caller_leads() {
        // The high half counts finished barriers. Each arrival's partner is the loads of the others.
        let before = arrivals().fetch_add_ordered(lanes.count().into());
        if before as u32 + lanes.count() == threads {
            arrivals().fetch_add_ordered((1 << 32) - u64::from(threads));
        }
        while arrivals().load_acquire() >> 32 == before >> 32 {
            gpu::pause();
        }
    }
    lanes.sync();
}

/// Passes the value of the one thread that has one to `receive`, on every thread that `barrier`
/// waits for. The sender stays until all have received it.
#[inline]
pub fn broadcast<T>(
    value: Option<*mut c_void>,
    barrier: impl Fn(),
    receive: impl FnOnce(*mut c_void) -> T,
) -> T {
    if let Some(value) = value {
        // SAFETY: the team's memory. The last broadcast's second barrier ended all reads of it.
        unsafe { (*team()).broadcast = value };
    }
    barrier();
    // SAFETY: the team's memory, written before the barrier.
    let received = receive(unsafe { (*team()).broadcast });
    barrier();
    received
}

/// A lock that any thread of the device may take. All zeros is an open lock.
#[repr(transparent)]
pub struct Lock(ProgramWord);

impl Lock {
    /// Opens a lock that no thread is using.
    #[inline]
    pub fn reset(&self) {
        self.0.store(0);
    }

    /// Takes the lock if it is open.
    #[inline]
    pub fn try_acquire(&self) -> bool {
        let acquired = self.0.swap(1) == 0;
        if acquired {
            // The partner is the fence in `release`.
            gpu::device_fence();
        }
        acquired
    }

    /// Waits for the lock and takes it.
    #[inline]
    pub fn acquire(&self) {
        while !self.try_acquire() {
            // Reading leaves the word's queue of atomics to the holder.
            while self.0.load() != 0 {
                gpu::pause();
            }
        }
    }

    /// Opens the lock, which the caller holds.
    #[inline]
    pub fn release(&self) {
        // The partner is the fence in `try_acquire`.
        gpu::device_fence();
        self.0.store(0);
    }
}

/// Runs `access` while no other call for `object` does. `access` waits for nothing.
#[inline]
pub fn exclusively<T>(object: *const u8, mut access: impl FnMut() -> T) -> T {
    /// Objects share these by address. The count is prime, so that any stride spreads over all.
    static LOCKS: [Lock; 1021] = [const { Lock(ProgramWord::new(0)) }; 1021];
    let lock = &LOCKS[(object as usize as u32 / 8) as usize % LOCKS.len()];
    // The holder is done within its turn of the loop, so no lane waits for one of its own warp.
    loop {
        if lock.try_acquire() {
            let result = access();
            lock.release();
            return result;
        }
        gpu::pause();
    }
}

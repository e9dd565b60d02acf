//! Locks that their holder can take again.

use super::context::{Context, Flag};
use super::{hardware_thread, sync, team_number};
use crate::gpu::{self, MAX_BLOCK_THREADS};
use core::cell::UnsafeCell;

/// The holder's name, above the number of times that it holds the lock. Zero is an open lock.
#[repr(transparent)]
pub struct NestLock(UnsafeCell<u64>);

const DEPTH_BITS: u32 = 15;
const DEEPEST: u64 = gpu::low_bits(DEPTH_BITS);

/// Names the calling task in 49 bits. Explicit tasks that run inside each other share a name.
#[inline]
fn caller() -> u64 {
    let context = Context::current();
    let thread = u64::from(team_number()) * MAX_BLOCK_THREADS as u64 + u64::from(hardware_thread());
    thread << 8 | u64::from(context.level()) << 1 | u64::from(context.has(Flag::ExplicitTask))
}

impl NestLock {
    #[inline]
    fn update<T>(&self, mut change: impl FnMut(&mut u64) -> T) -> T {
        // SAFETY: every access to the word is made here, and so by one thread at a time.
        sync::exclusively(self.0.get().cast(), || change(unsafe { &mut *self.0.get() }))
    }

    /// Opens a lock that no thread is using.
    #[inline]
    pub fn reset(&self) {
        self.update(|word| *word = 0);
    }

    /// Takes the lock unless another task holds it. Returns how often the caller now holds it.
    #[inline]
    pub fn try_acquire(&self) -> u32 {
        let caller = caller();
        self.update(|word| {
            if *word != 0 && *word >> DEPTH_BITS != caller {
                return 0;
            }
            let depth = (*word & DEEPEST) + 1;
            if depth > DEEPEST {
                gpu::stop("a nestable lock is held # times, which is the limit", [DEEPEST, 0, 0]);
            }
            *word = caller << DEPTH_BITS | depth;
            depth as u32
        })
    }

    /// Waits for the lock and takes it.
    #[inline]
    pub fn acquire(&self) {
        while self.try_acquire() == 0 {
            gpu::pause();
        }
    }

    /// Undoes one of the caller's acquisitions.
    #[inline]
    pub fn release(&self) {
        self.update(|word| *word = if *word & DEEPEST > 1 { *word - 1 } else { 0 });
    }
}

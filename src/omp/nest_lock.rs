//! Locks that their holder can take again.

use super::context::{Context, Flag};
use super::{hardware_thread, sync, team_number};
use crate::gpu::{self, MAX_BLOCK_THREADS, ProgramWord};

/// The holder's name, above the number of times that it holds the lock. Zero is an open lock.
#[repr(C)]
pub struct NestLock {
    low: ProgramWord,
    high: ProgramWord,
}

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
    /// Outside [`Self::update`], the halves may be of different times unless the caller is the holder.
    #[inline]
    fn word(&self) -> u64 {
        u64::from(self.high.load()) << 32 | u64::from(self.low.load())
    }

    #[inline]
    fn update<T>(&self, mut change: impl FnMut(&mut u64) -> T) -> T {
        sync::exclusively(core::ptr::from_ref(self).cast(), || {
            let mut word = self.word();
            let result = change(&mut word);
            self.low.store(word as u32);
            self.high.store((word >> 32) as u32);
            result
        })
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
        let held_by_another = |word: u64| word & DEEPEST != 0 && word >> DEPTH_BITS != caller;
        // Threads that poll stay out of `update`, where they would starve the holder.
        if held_by_another(self.word()) {
            gpu::pause();
            return 0;
        }
        self.update(|word| {
            if held_by_another(*word) {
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

//! The lowest slabs that may be free, handed out in order so that a burst's openers never meet.
//!
//! The shelves are dealt into stripes, each with a counter of its own. This is advice: only a
//! slab's bit in the free set decides who owns it.

use super::{Heap, MAX_SLABS};
use crate::gpu::{self, DeviceWord};

/// One counter serves about a thousand slabs in a microsecond.
pub const STRIPES: usize = 8;

impl Heap {
    /// The counter of `shelf`'s stripe, and its value at the start of that shelf.
    #[inline]
    fn frontier_at(&self, shelf: u32) -> (&DeviceWord, u64) {
        let stripes = STRIPES as u32;
        (&self.tables().frontier[(shelf % stripes) as usize].0, (shelf / stripes * 64).into())
    }

    /// Notes that the slabs `bits` of `shelf` are free.
    #[inline]
    pub(super) fn pull_frontier_back(&self, shelf: u32, bits: u64) {
        let (counter, start) = self.frontier_at(shelf);
        counter.lower(start + u64::from(bits.trailing_zeros()));
    }

    /// Takes the next slab of a stripe, or one near it.
    #[inline(always)]
    pub(super) fn take_at_frontier(&self, salt: u32) -> Option<u32> {
        self.take_next(salt)
            .map_or_else(|(shelf, members)| self.pass_over(shelf, members, salt), Some)
    }

    /// Takes the next slab of a stripe, or else gives its shelf and the free slabs there.
    #[inline(always)]
    fn take_next(&self, salt: u32) -> Result<u32, (u32, u64)> {
        let stripe = gpu::multiprocessor().wrapping_add(salt) % STRIPES as u32;
        let place = self.frontier_at(stripe).0.fetch_add(1);
        let place = place.min((MAX_SLABS / STRIPES - 1) as u64) as u32;
        let shelf = place / 64 * STRIPES as u32 + stripe;
        if !self.free_slabs().was_stocked(shelf) {
            return Err((shelf, 0));
        }
        let slab = 64 * shelf + place % 64;
        self.take_slab(slab).map(|()| slab).map_err(|members| (shelf, members))
    }

    /// Takes one of the `members` of a `shelf` on which the frontier met a slab that is not free.
    ///
    /// Failing that it asks the frontier again, since a search might take a slab that was dealt.
    #[inline(never)]
    fn pass_over(&self, shelf: u32, members: u64, salt: u32) -> Option<u32> {
        self.take_on_shelf(shelf, members, salt).or_else(|| {
            let (counter, next) = self.frontier_at(shelf + STRIPES as u32);
            counter.raise(next);
            self.take_next(salt).ok()
        })
    }
}

//! The heap's bookkeeping in memory. All zeros is an empty heap, so nothing initialises it.

use super::cache::Cache;
use super::census::Gauge;
use super::class::Class;
use super::cursor::Cursor;
use super::frontier::STRIPES;
use super::growth::Growth;
use super::{MAX_SLABS, SLAB_BYTES};
use crate::gpu::{self, DeviceWord};

/// The slab sets: one of partly used slabs for each class, then the free slabs.
pub const SETS: usize = Class::COUNT + 1;
/// The words in a slab's bitmap: a bit for each chunk of the smallest class.
pub const BITMAP_WORDS: usize = SLAB_BYTES / 16 / 64;

/// One slab's bookkeeping. Slabs that are filled together never meet on a cache line, and for
/// large classes one sector holds all that is used.
#[repr(C, align(32))]
pub struct SlabWords {
    /// Its `SlabState`.
    pub(super) state: DeviceWord,
    /// Its live chunks.
    pub(super) bitmap: [DeviceWord; BITMAP_WORDS],
}

/// The bookkeeping of 64 consecutive slabs, kept apart from their data.
#[repr(C, align(128))]
pub struct Shelf {
    /// These slabs' bits in each set.
    pub(super) members: [DeviceWord; SETS],
    pub(super) slabs: [SlabWords; 64],
}

/// The two levels of a slab set above the shelves.
#[repr(C, align(128))]
pub struct Summary {
    pub(super) top: [DeviceWord; MAX_SLABS >> 18],
    pub(super) middle: [DeviceWord; MAX_SLABS >> 12],
}

/// A value that shares no cache line with another.
#[repr(align(128))]
pub struct Spaced<T>(pub T);

/// The multiprocessors that have seats of their own.
pub const MULTIPROCESSORS: usize = 256;
/// The seats on each of them.
pub const SEATS: usize = 64;
/// A word for each seat.
pub type BySeat = [[DeviceWord; SEATS]; MULTIPROCESSORS];

/// A place where a warp can run. Two warps may think that they have the same one.
#[derive(Clone, Copy)]
pub struct Seat {
    pub row: usize,
    column: usize,
}

impl Seat {
    #[inline]
    pub fn calling() -> Self {
        let row = gpu::multiprocessor() as usize % MULTIPROCESSORS;
        Self { row, column: gpu::warp_seat() as usize % SEATS }
    }

    #[inline]
    pub fn of(self, words: &BySeat) -> &DeviceWord {
        &words[self.row][self.column]
    }
}

/// The bookkeeping whose size does not depend on the heap's.
#[repr(C)]
pub struct Tables {
    pub(super) summaries: [Summary; SETS],
    /// Their sum is the number of slabs taken from the source.
    pub(super) taken: [Spaced<DeviceWord>; 32],
    pub(super) frontier: [Spaced<DeviceWord>; STRIPES],
    /// Where the next run of a burst starts.
    pub(super) run_frontier: Spaced<DeviceWord>,
    pub(super) cursors: [[Cursor; Cursor::PER_CLASS]; Class::COUNT],
    pub(super) cache: Cache,
    pub(super) footprints: BySeat,
    pub(super) growth: Growth,
    /// One for each class, then one for the whole heap.
    pub(super) gauges: [Gauge; Class::COUNT + 1],
}

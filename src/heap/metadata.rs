//! The heap's bookkeeping in memory. All zeros is an empty heap, so nothing initialises it.

use super::cache::Cache;
use super::class::Class;
use super::cursor::Cursor;
use super::{MAX_SLABS, SLAB_BYTES};
use crate::gpu::DeviceWord;

/// The slab sets: one of partly used slabs for each class, then the free slabs.
pub const SETS: usize = Class::COUNT + 1;
/// The words in a slab's bitmap: a bit for each chunk of the smallest class.
pub const BITMAP_WORDS: usize = SLAB_BYTES / 16 / 64;

/// The bookkeeping of 64 consecutive slabs, kept apart from their data.
#[repr(C, align(128))]
pub struct Shelf {
    /// Each slab's `SlabState`.
    pub(super) states: [DeviceWord; 64],
    /// These slabs' bits in each set.
    pub(super) members: [DeviceWord; SETS],
    /// Each slab's live chunks.
    pub(super) bitmaps: [[DeviceWord; BITMAP_WORDS]; 64],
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

/// The bookkeeping whose size does not depend on the heap's.
#[repr(C)]
pub struct Tables {
    pub(super) summaries: [Summary; SETS],
    /// Their sum is the number of slabs taken from the source.
    pub(super) taken: [Spaced<DeviceWord>; 32],
    pub(super) cursors: [[Cursor; Cursor::PER_CLASS]; Class::COUNT],
    pub(super) cache: Cache,
}

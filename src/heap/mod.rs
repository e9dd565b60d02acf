//! The slab allocator.
//!
//! Memory is cut into *slabs*. A slab is free, or holds *chunks* of one size *class*, or is part of
//! a *run* that serves one large request. A *block* is a chunk or a run. Any thread may free any
//! block.

mod bitmap;
mod cache;
mod census;
mod checked;
mod chunk;
mod class;
mod contents;
mod cursor;
mod dice;
mod footprint;
mod frontier;
mod global;
mod growth;
pub mod guard;
mod link;
mod mailbox;
mod metadata;
mod room;
mod run;
mod slab;
mod slab_set;
mod source;
mod supply;
mod upkeep;

pub use cache::Block;
pub use census::{ClassStats, Stats};
pub use checked::Checked;
pub use contents::clear_together;
#[cfg(not(feature = "vendor-heap"))]
pub use global::use_region;
pub use global::{for_program, global};
pub use link::{EMBEDDED_BYTES, FIRST_GRANULE, Link};
pub use mailbox::{GRANULE_BYTES, MAX_GRANULES, Mailbox, Offer};
pub use metadata::{Shelf, Tables};
#[cfg(feature = "vendor-heap")]
pub use source::{free, malloc};
pub use upkeep::{Chore, Findings};

use crate::gpu::{self, Lanes};
use class::Class;
use core::ptr::{NonNull, null_mut};
use slab::SlabState;
use source::{Active, Source};

/// The size of a slab.
pub const SLAB_BYTES: usize = 1 << 16;
/// The size of the largest chunk.
pub const LARGEST_CHUNK: usize = Class::LARGEST;
/// The alignment of every block.
pub const MIN_ALIGN: usize = 16;
/// The most slabs in a heap: 256 GiB.
const MAX_SLABS: usize = 1 << 22;
/// How many searches must find the heap full before a request fails. One can miss room that another
/// thread is just then moving between sets.
const EXHAUSTED_SEARCHES: u32 = 4;

/// A heap. This only says where its parts are; all of its state is in them.
#[repr(C)]
pub struct Heap {
    tables: *const Tables,
    shelves: *mut Shelf,
    source: Active,
}

// SAFETY: the pointers lead only to atomic words, and to blocks that have one owner each.
unsafe impl Sync for Heap {}
// SAFETY: as for `Sync`.
unsafe impl Send for Heap {}

/// Where a block starts.
struct Start {
    slab: u32,
    /// It has the block's class, or else its length as a run.
    state: SlabState,
    chunk: u32,
}

#[inline]
fn bad_free(pointer: *mut u8) -> ! {
    gpu::stop(
        "free or realloc of @, which is not the start of a live block: it was freed already, or never allocated",
        [pointer as u64, 0, 0],
    )
}

impl Heap {
    const fn new(tables: *const Tables, shelves: *mut Shelf, source: Active) -> Self {
        Self { tables, shelves, source }
    }

    #[inline]
    fn tables(&self) -> &Tables {
        // SAFETY: the constructor's caller keeps the tables alive.
        unsafe { &*self.tables }
    }

    #[inline]
    fn shelf_address(&self, index: u32) -> *mut Shelf {
        let grown = self.link().map(Link::shelves);
        let shelves = grown.filter(|_| 64 * index >= self.source.initial_slabs());
        shelves.unwrap_or(self.shelves).wrapping_add(index as usize)
    }

    #[inline]
    fn shelf(&self, index: u32) -> &Shelf {
        // SAFETY: slab numbers come from the sets, or from `Source::locate`.
        unsafe { &*self.shelf_address(index) }
    }

    /// The memory of the bookkeeping of the heap's first slabs.
    pub fn shelf_memory(&self) -> *mut [u8] {
        let bytes = self.source.initial_slabs().div_ceil(64) as usize * size_of::<Shelf>();
        core::ptr::slice_from_raw_parts_mut(self.shelves.cast(), bytes)
    }

    /// The most bytes that the heap can hold.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.most_slabs() as usize * SLAB_BYTES
    }

    /// The bytes in slabs that are not free. Exact while no other thread is using the heap.
    #[inline]
    pub fn held(&self) -> usize {
        self.taken_slabs() as usize * SLAB_BYTES
    }

    /// The usable size of the block that serves a request for `bytes`.
    #[inline]
    pub fn usable_size(bytes: usize) -> usize {
        Class::holding(bytes)
            .map_or(bytes.next_multiple_of(SLAB_BYTES), |class| class.bytes() as usize)
    }

    /// Allocates `bytes`, or returns null. A request for no bytes gets a block of its own.
    #[inline]
    pub fn allocate(&self, bytes: usize) -> *mut u8 {
        self.allocate_aligned(bytes, MIN_ALIGN)
    }

    /// Allocates `bytes` at a multiple of `align`, or returns null, as it does if `align` is not a
    /// power of two.
    #[inline]
    pub fn allocate_aligned(&self, bytes: usize, align: usize) -> *mut u8 {
        self.allocate_with(bytes, align, Self::allocate_chunk)
    }

    #[inline(always)]
    fn allocate_with(
        &self,
        bytes: usize,
        align: usize,
        chunk: impl Fn(&Self, Class) -> *mut u8,
    ) -> *mut u8 {
        if !align.is_power_of_two() || bytes > isize::MAX as usize {
            return null_mut();
        }
        let bytes = bytes.max(1);
        match Class::holding((bytes + (align - 1)) & !(align - 1)) {
            Some(class) if align <= Active::SLAB_ALIGN => chunk(self, class),
            _ => {
                let mut run = null_mut();
                Lanes::active().detour(true, |_| run = self.allocate_run(bytes, align));
                run
            }
        }
    }

    /// Frees a block. Null is ignored, and a pointer that starts no live block stops the kernel.
    ///
    /// # Safety
    /// The block is the caller's, and is not used again.
    #[inline]
    pub unsafe fn free(&self, pointer: *mut u8) {
        if !pointer.is_null() {
            self.free_with(pointer, Self::free_chunk);
        }
    }

    #[inline(always)]
    fn free_with(&self, pointer: *mut u8, free_chunk: impl Fn(&Self, *mut u8, Class, u32, u32)) {
        let Start { slab, state, chunk } = self.start_of(pointer);
        match state.class() {
            Some(class) => free_chunk(self, pointer, class, slab, chunk),
            None => Lanes::active().detour(true, |_| self.free_run(pointer, slab)),
        }
    }

    /// [`Self::allocate_aligned`] for callers on rare paths, where a copy of it would be too much code.
    #[inline(never)]
    pub fn allocate_out_of_line(&self, bytes: usize, align: usize) -> *mut u8 {
        self.allocate_aligned(bytes, align)
    }

    /// [`Self::free`] for the same callers.
    ///
    /// # Safety
    /// As for [`Self::free`].
    #[inline(never)]
    pub unsafe fn free_out_of_line(&self, pointer: *mut u8) {
        // SAFETY: passed on.
        unsafe { self.free(pointer) }
    }

    /// Stops the kernel unless `pointer` starts a run or a chunk. The chunk may not be live.
    #[inline]
    fn start_of(&self, pointer: *mut u8) -> Start {
        let Some((slab, offset)) = self.source.locate(pointer) else { bad_free(pointer) };
        let state = self.state(slab);
        let chunk = match state.class() {
            Some(class) if class.chunk_at(offset) * class.bytes() == offset => {
                class.chunk_at(offset)
            }
            None if offset == 0 && state.run_length() != 0 => 0,
            _ => bad_free(pointer),
        };
        Start { slab, state, chunk }
    }

    /// The run or chunk that `pointer` lies in. A chunk need not be live.
    #[inline]
    pub fn block_containing(&self, pointer: *mut u8) -> Option<Block> {
        let (slab, offset) = self.source.locate(pointer)?;
        let (start, bytes) = match self.state(slab).class() {
            Some(class) if class.chunk_at(offset) >= class.capacity() => return None,
            Some(class) => (
                pointer.wrapping_sub((offset - class.chunk_at(offset) * class.bytes()) as usize),
                class.bytes() as usize,
            ),
            None => {
                let mut lengths =
                    (0..slab + 1).rev().map(|first| (first, self.state(first).run_length()));
                let (first, length) = lengths
                    .find(|&(_, length)| length != 0)
                    .filter(|&(first, length)| slab < first + length)?;
                (self.source.address(first), length as usize * SLAB_BYTES)
            }
        };
        Some(Block { start: NonNull::new(start)?, bytes })
    }
}

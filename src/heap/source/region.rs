//! Slabs cut from one region of memory: the image's own, or one that the caller hands over.

use super::Source;
use crate::heap::{Heap, MAX_SLABS, SLAB_BYTES, Shelf, Tables};
use core::ops::Range;

/// Slab 0 is at the first multiple of the slab size in the region.
pub struct Region {
    pub start: *mut u8,
}

#[cfg(gpu)]
impl Region {
    /// The slabs of the embedded region: 1 GiB.
    pub const SLABS: usize = (1 << 30) / SLAB_BYTES;
    /// The embedded region, with a slab to spare for alignment. It takes no room in the file.
    pub const IN_IMAGE: Self = {
        use core::mem::MaybeUninit;
        static mut MEMORY: MaybeUninit<[u8; (Region::SLABS + 1) * SLAB_BYTES]> =
            MaybeUninit::uninit();
        Self { start: (&raw mut MEMORY).cast() }
    };
}

impl Region {
    #[inline]
    fn base(&self) -> *mut u8 {
        self.start.wrapping_add((self.start as usize).wrapping_neg() % SLAB_BYTES)
    }
}

impl Source for Region {
    const CONTIGUOUS: bool = true;
    const SLAB_ALIGN: usize = SLAB_BYTES;

    #[inline]
    fn address(&self, slab: u32) -> *mut u8 {
        self.base().wrapping_add(slab as usize * SLAB_BYTES)
    }

    #[inline]
    fn locate(&self, pointer: *mut u8) -> Option<(usize, u32)> {
        let offset = (pointer as usize).wrapping_sub(self.base() as usize);
        Some((offset / SLAB_BYTES, (offset % SLAB_BYTES) as u32))
    }

    #[inline]
    fn align_slab(&self, slab: u32, align: usize) -> u32 {
        let gap = (self.address(slab) as usize).wrapping_neg() & (align - 1);
        slab + (gap / SLAB_BYTES).min(MAX_SLABS) as u32
    }

    #[inline]
    fn back(&self, _slabs: Range<u32>, _align: usize) -> bool {
        true
    }

    #[inline]
    fn can_back(&self, _count: u32) -> bool {
        true
    }

    #[inline]
    fn unback(&self, _slabs: Range<u32>) {}
}

impl Heap {
    /// A heap in `bytes` at `start`, or `None` if no slab fits beside the bookkeeping.
    ///
    /// The heap is empty once `tables` and [`Self::shelf_memory`] are all zeros.
    ///
    /// # Safety
    /// The region and the tables outlive the heap, and nothing else uses them.
    pub unsafe fn in_region(tables: *const Tables, start: *mut u8, bytes: usize) -> Option<Self> {
        let slabs = (bytes / SLAB_BYTES).min(MAX_SLABS);
        let shelves = start.wrapping_add((start as usize).wrapping_neg() % align_of::<Shelf>());
        let source =
            Region { start: shelves.wrapping_add(slabs.div_ceil(64) * size_of::<Shelf>()) };
        let end = (start as usize).checked_add(bytes)?;
        let slabs = slabs.min(end.checked_sub(source.base() as usize)? / SLAB_BYTES);
        (slabs != 0).then(|| Self::new(tables, shelves.cast(), slabs, source))
    }
}

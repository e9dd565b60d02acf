//! Slabs cut from a region of memory, the image's own or a caller's, and from a range of addresses
//! that the host maps on request.

use super::Source;
use crate::gpu::HAS_HOST_LIBRARY;
use crate::heap::link::{EMBEDDED_BYTES, FIRST_GRANULE_SLAB, Link, UNSERVED};
use crate::heap::{Heap, MAX_SLABS, SLAB_BYTES, Shelf, Tables};
use core::ops::Range;

/// The first slabs lie in the region, from its first multiple of the slab size. Later ones lie in
/// the link's range.
#[repr(C)]
pub struct Region {
    start: *mut u8,
    slabs: usize,
    link: *const Link,
}

#[cfg(gpu)]
impl Region {
    /// The slabs of the embedded region.
    pub const SLABS: usize = if HAS_HOST_LIBRARY { EMBEDDED_BYTES } else { 1 << 30 } / SLAB_BYTES;
    /// The embedded region, with a slab to spare for alignment. It takes no room in the file.
    pub const IN_IMAGE: Self = {
        use core::mem::MaybeUninit;
        // The host library looks for these two names.
        #[unsafe(export_name = "warpstack_heap_region")]
        static mut MEMORY: MaybeUninit<[u8; (Region::SLABS + 1) * SLAB_BYTES]> =
            MaybeUninit::uninit();
        #[unsafe(export_name = "warpstack_heap_link")]
        static mut LINK: Link = Link::unserved();
        Self { start: (&raw mut MEMORY).cast(), slabs: Self::SLABS, link: &raw const LINK }
    };
}

impl Region {
    #[inline]
    fn origin(&self) -> *mut u8 {
        self.start.wrapping_add((self.start as usize).wrapping_neg() % SLAB_BYTES)
    }
}

impl Source for Region {
    const CONTIGUOUS: bool = true;
    const SLAB_ALIGN: usize = SLAB_BYTES;

    #[inline]
    fn initial_slabs(&self) -> u32 {
        self.slabs as u32
    }

    #[inline]
    fn link(&self) -> Option<&Link> {
        // SAFETY: a link outlives its heap.
        HAS_HOST_LIBRARY.then(|| unsafe { &*self.link })
    }

    #[inline]
    fn address(&self, slab: u32) -> *mut u8 {
        let range = self.link().map(Link::origin);
        let origin = range.filter(|_| slab >= self.initial_slabs()).unwrap_or(self.origin());
        origin.wrapping_add(slab as usize * SLAB_BYTES)
    }

    #[inline]
    fn locate(&self, pointer: *mut u8) -> Option<(u32, u32)> {
        let from = |origin: *mut u8| (pointer as usize).wrapping_sub(origin as usize) / SLAB_BYTES;
        let in_region = Some(from(self.origin())).filter(|&slab| slab < self.slabs);
        let in_range = self.link().and_then(|link| {
            let slab = from(link.origin());
            (slab.wrapping_sub(FIRST_GRANULE_SLAB as usize) < link.slabs()).then_some(slab)
        });
        Some((in_region.or(in_range)? as u32, (pointer as usize % SLAB_BYTES) as u32))
    }

    #[inline]
    fn align_slab(&self, slab: u32, align: usize) -> u32 {
        let gap = (self.address(slab) as usize).wrapping_neg() & (align - 1);
        let (aligned, end) =
            (slab + (gap / SLAB_BYTES).min(MAX_SLABS) as u32, self.initial_slabs());
        // Alignment in the region says nothing of the range. The slab at `end` never has memory.
        if slab < end { aligned.min(end) } else { aligned }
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
        let data = shelves.wrapping_add(slabs.div_ceil(64) * size_of::<Shelf>());
        let mut source = Region { start: data, slabs, link: &UNSERVED };
        let end = (start as usize).checked_add(bytes)?;
        source.slabs = slabs.min(end.checked_sub(source.origin() as usize)? / SLAB_BYTES);
        (source.slabs != 0).then(|| Self::new(tables, shelves.cast(), source))
    }

    /// This heap, served through `link` as an image's is. `None` if it is larger than an image's.
    ///
    /// # Safety
    /// The link outlives the heap, and serves no other.
    pub unsafe fn linked(mut self, link: *const Link) -> Option<Self> {
        self.source.link = link;
        (self.source.slabs <= EMBEDDED_BYTES / SLAB_BYTES).then_some(self)
    }
}

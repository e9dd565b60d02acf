//! What a host tells a heap before its kernels run. All zeros means that there is no host.
//!
//! It is apart from the heap because libomptarget may overwrite a variable that it is asked to find.

use super::mailbox::{GRANULE_BYTES, GRANULE_SLABS, MAX_GRANULES, Mailbox};
use super::source::Source;
use super::{Heap, SLAB_BYTES, Shelf};
use crate::gpu::{self, DeviceWord, Notice};
use core::ops::Range;

/// The size of the region in an image whose heap can grow.
pub const EMBEDDED_BYTES: usize = 48 << 20;
/// Slabs without memory lie between the region and this granule, so no run spans both.
pub const FIRST_GRANULE: u32 = (EMBEDDED_BYTES / GRANULE_BYTES) as u32 + 1;
pub(super) const FIRST_GRANULE_SLAB: u32 = FIRST_GRANULE * GRANULE_SLABS;

const HEAP_WORDS: usize = size_of::<Heap>() / size_of::<DeviceWord>();

/// One variable of the image.
#[repr(C)]
pub struct Link {
    /// Where a stopping kernel leaves its message. `cli/src/host_messages.rs` reads the first word.
    pub notice: *mut Notice,
    /// The one field that the device writes: a copy of the heap, on which the host runs its chores.
    /// It stays zero until the heap asks for memory or records a peak.
    heap: [DeviceWord; HEAP_WORDS],
    /// Where slab 0 would be if it lay in the host's range of addresses.
    origin: usize,
    shelves: usize,
    /// Null unless a host serves the heap.
    pub mailbox: *const Mailbox,
    /// The slabs in the range.
    slabs: usize,
    /// 1 or 0.
    tracks_peaks: usize,
}

const _: () = assert!(core::mem::offset_of!(Link, notice) == 0);

// SAFETY: the host writes the plain fields only before any kernel reads them.
unsafe impl Sync for Link {}

/// The link of a heap that no host serves.
#[cfg(not(feature = "vendor-heap"))]
pub(super) static UNSERVED: Link = Link::unserved();

impl Link {
    /// A link without a host.
    pub const fn unserved() -> Self {
        // SAFETY: every field may be zero.
        unsafe { core::mem::zeroed() }
    }

    /// The granules that a heap can have and stay within `limit` bytes.
    pub fn granules_within(limit: usize) -> Range<u32> {
        let count = limit.saturating_sub(EMBEDDED_BYTES) / GRANULE_BYTES;
        FIRST_GRANULE..(FIRST_GRANULE as usize + count).min(MAX_GRANULES) as u32
    }

    /// The bytes of the shelves of all slabs below `granule`.
    pub fn shelf_bytes_below(granule: u32) -> usize {
        (granule * GRANULE_SLABS / 64) as usize * size_of::<Shelf>()
    }

    /// A link to `granules` granules, of which the first is at `range`.
    ///
    /// The host maps [`Self::shelf_bytes_below`] a granule's end at `shelves` before it offers that
    /// granule. Recording peaks costs the heap time.
    pub fn new(
        range: usize,
        granules: u32,
        shelves: usize,
        mailbox: *const Mailbox,
        notice: *mut Notice,
        tracks_peaks: bool,
    ) -> Self {
        let origin = range.wrapping_sub(FIRST_GRANULE_SLAB as usize * SLAB_BYTES);
        let slabs = (granules * GRANULE_SLABS) as usize;
        let tracks_peaks = tracks_peaks.into();
        Self { notice, origin, shelves, mailbox, slabs, tracks_peaks, ..Self::unserved() }
    }

    #[cfg(not(feature = "vendor-heap"))]
    #[inline]
    pub(super) fn origin(&self) -> *mut u8 {
        gpu::read_unchanging(&self.origin) as *mut u8
    }

    #[inline]
    pub(super) fn shelves(&self) -> *mut Shelf {
        gpu::read_unchanging(&self.shelves) as *mut Shelf
    }

    #[inline]
    pub(super) fn slabs(&self) -> usize {
        gpu::read_unchanging(&self.slabs)
    }

    #[inline]
    pub(super) fn tracks_peaks(&self) -> bool {
        gpu::read_unchanging(&self.tracks_peaks) != 0
    }

    /// The heap as it last showed itself, if it has. No kernel is using it.
    #[inline]
    pub(super) fn heap(&self) -> Option<&Heap> {
        // SAFETY: `show` wrote the words of a heap, whose first is never zero.
        (self.heap[0].load() != 0).then(|| unsafe { &*self.heap.as_ptr().cast() })
    }

    /// Leaves a copy of `heap` for the host. Its address would keep the optimiser from folding it.
    #[inline]
    pub(super) fn show(&self, heap: &Heap) {
        let words = heap.as_words();
        self.heap.iter().zip(words).for_each(|(copy, word)| copy.store(word));
    }
}

impl Heap {
    /// The link, if heaps of this build can grow.
    #[inline]
    pub fn link(&self) -> Option<&Link> {
        self.source.link()
    }

    /// The most slabs that can have memory.
    #[inline]
    pub(super) fn most_slabs(&self) -> u32 {
        self.source.initial_slabs() + self.link().map_or(0, |link| link.slabs() as u32)
    }

    #[inline]
    fn as_words(&self) -> [u64; HEAP_WORDS] {
        // SAFETY: a heap is whole words, with no padding.
        unsafe { core::ptr::from_ref(self).cast::<[u64; HEAP_WORDS]>().read() }
    }
}

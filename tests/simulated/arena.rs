//! A heap of a test's own.

use std::ops::Deref;
use warpstack::heap::{Heap, SLAB_BYTES, Tables};
use warpstack::stack::Stack;

pub struct Arena {
    heap: Heap,
    _memory: [Vec<u8>; 2],
}

impl Arena {
    /// A heap of exactly `slabs` slabs.
    pub fn new(slabs: usize) -> Self {
        let mut tables = vec![0; size_of::<Tables>() + align_of::<Tables>()];
        let mut region = vec![0; (slabs + slabs / 64 + 3) * SLAB_BYTES];
        let aligned = |memory: &mut [u8], align| {
            memory.as_mut_ptr().wrapping_add(memory.as_ptr().align_offset(align))
        };
        let (start, tables_start) =
            (aligned(&mut region, SLAB_BYTES), aligned(&mut tables, align_of::<Tables>()));
        // SAFETY: the arena owns both, and they are all zeros.
        let fit = |size| unsafe { Heap::in_region(tables_start.cast(), start, size * SLAB_BYTES) };
        let heap =
            (slabs..).filter_map(fit).find(|heap| heap.capacity() == slabs * SLAB_BYTES).unwrap();
        Self { heap, _memory: [tables, region] }
    }

    pub fn stack(&self) -> Stack<'_> {
        Stack::on(&self.heap)
    }

    /// Checks that nothing is allocated. With reclaiming off, slabs stay with their classes.
    #[track_caller]
    pub fn assert_empty(&self) {
        self.drain_cache();
        assert_eq!(self.live_blocks(), 0);
        assert!(cfg!(feature = "no-reclaim") || self.held() == 0);
    }
}

impl Deref for Arena {
    type Target = Heap;

    fn deref(&self) -> &Heap {
        &self.heap
    }
}

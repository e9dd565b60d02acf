//! Counts what is allocated, by reading every slab's state. Exact while no thread uses the heap.

use super::{Heap, SLAB_BYTES};

impl Heap {
    /// For each slab that starts live blocks: their size, and how many there are.
    #[inline]
    fn census(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.slabs()).map(|slab| self.state(slab)).filter_map(|state| match state.class() {
            Some(class) => Some((class.bytes() as usize, state.count() as usize)),
            None => {
                (state.run_length() != 0).then(|| (state.run_length() as usize * SLAB_BYTES, 1))
            }
        })
    }

    /// How many blocks are allocated. A parked slot counts as one.
    #[inline]
    pub fn live_blocks(&self) -> usize {
        self.census().map(|(_, blocks)| blocks).sum()
    }

    /// The usable bytes of those blocks.
    #[inline]
    pub fn live_bytes(&self) -> usize {
        self.census().map(|(bytes, blocks)| bytes * blocks).sum()
    }
}

//! Where each warp last freed chunks, which is the best place for its next ones.
//!
//! A warp that allocates and frees in a loop so meets no other warp. This is advice, as cursors are.

use super::Heap;
use super::class::Class;
use super::metadata::Seat;
use crate::gpu::{self, Axis, DeviceWord};

/// A footprint holds, from its lowest bit: the chunk, the slab, and a key.
const CHUNK_BITS: u32 = (super::SLAB_BYTES / super::MIN_ALIGN).ilog2();
const KEY_SHIFT: u32 = CHUNK_BITS + super::MAX_SLABS.ilog2();

/// Names `class` and the calling block. Following an earlier block's footprints would scatter a few
/// chunks over all the slabs that its kernel emptied.
#[inline]
fn key(class: Class) -> u32 {
    let block = (gpu::launch_id() as u32).wrapping_mul(0x9e37_79b1) ^ gpu::block_id(Axis::X);
    (block << 6 | (class.index() as u32 + 1)) & u32::MAX >> (KEY_SHIFT - 32)
}

impl Heap {
    #[inline]
    fn footprint(&self) -> &DeviceWord {
        Seat::calling().of(&self.tables().footprints)
    }

    /// Notes that the calling warp frees chunks of `class` in `slab`, from `chunk` on.
    #[inline]
    pub(super) fn leave_footprint(&self, class: Class, slab: u32, chunk: u32) {
        let place = u64::from(slab) << CHUNK_BITS | u64::from(chunk);
        self.footprint().store_cached(u64::from(key(class)) << KEY_SHIFT | place);
    }

    /// The slab and the chunk of the calling warp's footprint, if it is in `class`. It serves once.
    #[inline]
    pub(super) fn take_footprint(&self, class: Class) -> Option<(u32, u32)> {
        let word = self.footprint();
        let footprint = word.load_cached();
        ((footprint >> KEY_SHIFT) as u32 == key(class)).then(|| {
            word.store_cached(0);
            let place = footprint & gpu::low_bits(KEY_SHIFT);
            ((place >> CHUNK_BITS) as u32, (place & gpu::low_bits(CHUNK_BITS)) as u32)
        })
    }
}

//! Where the memory behind the slabs comes from. The build picks one source.

#[cfg(not(feature = "vendor-heap"))]
mod region;
#[cfg(feature = "vendor-heap")]
mod vendor;

#[cfg(not(feature = "vendor-heap"))]
pub use region::Region as Active;
#[cfg(feature = "vendor-heap")]
pub use vendor::{Vendor as Active, free, malloc};

use super::Link;
use core::ops::Range;

/// Maps slab numbers to memory. Consecutive slabs that were backed together are consecutive there.
pub trait Source {
    /// Whether all consecutive slabs that are free are consecutive in memory.
    const CONTIGUOUS: bool;
    /// The alignment that every slab has.
    const SLAB_ALIGN: usize;

    /// The slabs that are free from the start.
    fn initial_slabs(&self) -> u32;
    /// The link through which a host can add slabs.
    fn link(&self) -> Option<&Link>;
    /// The memory of a backed slab.
    fn address(&self, slab: u32) -> *mut u8;
    /// The slab that holds `pointer`, and the offset in it.
    fn locate(&self, pointer: *mut u8) -> Option<(u32, u32)>;
    /// The first slab from `slab` on that can start a block aligned to `align`.
    fn align_slab(&self, slab: u32, align: usize) -> u32;
    /// Puts memory behind `slabs`, which the caller owns, starting at a multiple of `align`.
    fn back(&self, slabs: Range<u32>, align: usize) -> bool;
    /// Whether backing `count` slabs could succeed now.
    fn can_back(&self, count: u32) -> bool;
    /// Undoes [`Self::back`].
    fn unback(&self, slabs: Range<u32>);
}

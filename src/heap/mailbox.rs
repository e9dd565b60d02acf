//! What a heap and its host say to each other, in host memory that the device can reach.
//!
//! The device asks, and the host answers by offering granules or by offering nothing. Each word has
//! one writer, and all zeros is a mailbox that has not been used.

use super::{MAX_SLABS, SLAB_BYTES};
use crate::gpu::HostWord;

/// The unit in which the host maps memory and takes it back. Granule `n` starts at that multiple of
/// this size in the heap's numbering of slabs.
pub const GRANULE_BYTES: usize = 64 << 20;
/// The most granules in a heap.
pub const MAX_GRANULES: usize = MAX_SLABS * SLAB_BYTES / GRANULE_BYTES;
pub(super) const GRANULE_SLABS: u32 = (GRANULE_BYTES / SLAB_BYTES) as u32;

/// The words that the two share.
#[repr(C)]
pub struct Mailbox {
    /// The granules that the latest request needs. None asks only for a reserve.
    pub wanted: HostWord,
    /// How many requests the device has made.
    pub asked: HostWord,
    /// The latest request that the host has finished with.
    pub answered: HostWord,
    /// How many granules the host has offered.
    pub offered: HostWord,
    /// How many answers have brought memory.
    pub steps: HostWord,
    /// The granules that are mapped.
    pub mapped: HostWord,
    /// The most that have been.
    pub most_mapped: HostWord,
    /// A ring of the latest offers.
    offers: [HostWord; MAX_GRANULES],
}

/// A granule that has memory behind it, and whose slabs have yet to enter the free set.
#[derive(Clone, Copy)]
pub struct Offer {
    /// Its number.
    pub granule: u32,
    /// Whether it is offered for the first time. Its shelves then hold garbage.
    pub new: bool,
}

impl Mailbox {
    /// Adds an offer. Only the host calls this.
    pub fn offer(&self, Offer { granule, new }: Offer) {
        let number = self.offered.load();
        self.offers[number as usize % MAX_GRANULES].store(u64::from(granule) << 1 | u64::from(new));
        self.offered.store(number + 1);
    }

    #[inline]
    pub(super) fn offer_numbered(&self, number: u64) -> Offer {
        let entry = self.offers[number as usize % MAX_GRANULES].load();
        Offer { granule: (entry >> 1) as u32, new: entry & 1 != 0 }
    }
}

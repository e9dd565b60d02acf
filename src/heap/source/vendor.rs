//! Slabs taken from the vendor's device `malloc` as they are needed, and freed when they empty.

use super::Source;
use crate::gpu::{self, DeviceWord};
use crate::heap::{Link, SLAB_BYTES};
use core::ops::Range;

unsafe extern "C" {
    /// The vendor's `malloc`.
    pub fn malloc(bytes: usize) -> *mut u8;
    /// The vendor's `free`.
    pub fn free(pointer: *mut u8);
}

/// Slab-sized steps of address space in the directory. The vendor's heap is one range, so while it
/// is smaller than this (256 GiB) no two slabs share an entry.
const GRANULES: usize = 1 << 22;

/// Where each slab is. Plain loads of these would race with a slab's later lives.
#[repr(C)]
struct Directory {
    addresses: [DeviceWord; Vendor::SLABS],
    /// What `malloc` returned, for the first slab of each block.
    blocks: [DeviceWord; Vendor::SLABS],
    /// The last slab that started in each granule.
    starts: [DeviceWord; GRANULES],
}

// SAFETY: all zeros is a valid `DeviceWord`.
static DIRECTORY: Directory = unsafe { core::mem::zeroed() };

/// The vendor's heap.
pub struct Vendor;

impl Vendor {
    /// The most slabs that it holds at once: 4 GiB.
    pub const SLABS: usize = 1 << 16;
    /// The image's source.
    pub const IN_IMAGE: Self = Self;
}

#[inline]
fn address_entry(slab: u32) -> &'static DeviceWord {
    &DIRECTORY.addresses[slab as usize % Vendor::SLABS]
}

#[inline]
fn start_entry(address: usize) -> &'static DeviceWord {
    &DIRECTORY.starts[address / SLAB_BYTES % GRANULES]
}

impl Source for Vendor {
    const CONTIGUOUS: bool = false;
    const SLAB_ALIGN: usize = 128;

    #[inline]
    fn initial_slabs(&self) -> u32 {
        Self::SLABS as u32
    }

    #[inline]
    fn link(&self) -> Option<&Link> {
        None
    }

    #[inline]
    fn address(&self, slab: u32) -> *mut u8 {
        address_entry(slab).load() as *mut u8
    }

    #[inline]
    fn locate(&self, pointer: *mut u8) -> Option<(u32, u32)> {
        let pointer = pointer as usize;
        [pointer, pointer.wrapping_sub(SLAB_BYTES)].into_iter().find_map(|granule| {
            let slab = start_entry(granule).load() as u32;
            let offset = pointer.wrapping_sub(self.address(slab) as usize);
            (offset < SLAB_BYTES).then_some((slab, offset as u32))
        })
    }

    #[inline]
    fn align_slab(&self, slab: u32, _align: usize) -> u32 {
        slab
    }

    fn back(&self, slabs: Range<u32>, align: usize) -> bool {
        let align = align.max(Self::SLAB_ALIGN);
        // SAFETY: any size is valid.
        let block = unsafe { malloc(slabs.len() * SLAB_BYTES + align) } as usize;
        if block == 0 {
            return false;
        }
        DIRECTORY.blocks[slabs.start as usize % Self::SLABS].store(block as u64);
        let mut address = block + (block.wrapping_neg() & (align - 1));
        for slab in slabs {
            address_entry(slab).store(address as u64);
            start_entry(address).store(slab.into());
            address += SLAB_BYTES;
        }
        // Publishes the entries; the partner is the reservation by which another thread joins the slab.
        gpu::device_fence();
        true
    }

    fn can_back(&self, count: u32) -> bool {
        // SAFETY: any size is valid.
        let trial = unsafe { malloc(count as usize * SLAB_BYTES + Self::SLAB_ALIGN) };
        // SAFETY: null, or just allocated. The volatile write keeps the pair from being optimised out.
        unsafe {
            if !trial.is_null() {
                trial.write_volatile(0);
            }
            free(trial);
        }
        !trial.is_null()
    }

    fn unback(&self, slabs: Range<u32>) {
        let block = DIRECTORY.blocks[slabs.start as usize % Self::SLABS].load();
        slabs.for_each(|slab| address_entry(slab).store(0));
        // Orders those stores before the slabs' next `back`; the partner is `SlabSet::remove`.
        gpu::device_fence();
        // SAFETY: `back` recorded the block, and the caller owns all of its slabs.
        unsafe { free(block as *mut u8) };
    }
}

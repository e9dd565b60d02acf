//! OpenMP's allocators. All are served by the heap, whose memory every thread can reach.

use crate::gpu;
use crate::heap::{self, MIN_ALIGN};
use core::ptr::null_mut;

/// An `omp_alloctrait_t`.
#[repr(C)]
pub struct Trait {
    key: u32,
    value: usize,
}

impl Trait {
    const ALIGNMENT: u32 = 2;
    const POOL_SIZE: u32 = 4;
    const FALLBACK: u32 = 5;
    const FALLBACK_ALLOCATOR: u32 = 6;
    /// The values.
    const DEFAULT: usize = usize::MAX;
    const ABORT: usize = 13;
    const TRY_ANOTHER: usize = 14;
}

/// An `omp_allocator_handle_t`. One that was made on the device holds its traits in its own bits.
/// Any other, predefined or the host's, has the default traits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Allocator(usize);

/// Generated code passes a handle as a pointer.
impl From<*const u8> for Allocator {
    #[inline]
    fn from(handle: *const u8) -> Self {
        Self(handle as usize)
    }
}

impl Allocator {
    /// `omp_null_allocator`.
    pub const NULL: Self = Self(0);
    /// The upper bits of a handle from [`Self::with_traits`]. No address has them.
    const MADE_HERE: usize = 0xa110_ca70_5ac5_0000;
    const LOG_ALIGNMENT: usize = 63;
    const ABORTS: usize = 64;

    /// The allocator with `traits`, or [`Self::NULL`] if they cannot be met.
    #[inline]
    pub fn with_traits(traits: &[Trait]) -> Self {
        let value = |key| {
            let given = traits.iter().find(|given| given.key == key);
            given.map(|given| given.value).filter(|&value| value != Trait::DEFAULT)
        };
        let alignment = value(Trait::ALIGNMENT).unwrap_or(1);
        // The heap does not know whose a block is, so it cannot keep an allocator to a pool.
        if value(Trait::POOL_SIZE).is_some() || !alignment.is_power_of_two() {
            return Self::NULL;
        }
        // Another allocator would ask the same heap, and so only its last resort counts.
        let aborts = match value(Trait::FALLBACK) {
            Some(Trait::TRY_ANOTHER) => {
                Self(value(Trait::FALLBACK_ALLOCATOR).unwrap_or(0)).traits() & Self::ABORTS
            }
            Some(Trait::ABORT) => Self::ABORTS,
            _ => 0,
        };
        Self(Self::MADE_HERE | aborts | alignment.trailing_zeros() as usize)
    }

    #[inline]
    fn traits(self) -> usize {
        let traits = self.0 ^ Self::MADE_HERE;
        if traits <= Self::ABORTS | Self::LOG_ALIGNMENT { traits } else { 0 }
    }

    /// Serves a request for `bytes` at a multiple of `align` through `take(alignment)`.
    #[inline]
    fn serve(self, bytes: usize, align: usize, take: impl FnOnce(usize) -> *mut u8) -> *mut u8 {
        if bytes == 0 {
            return null_mut();
        }
        let block = take(align.max(1 << (self.traits() & Self::LOG_ALIGNMENT)));
        if block.is_null() && self.traits() & Self::ABORTS != 0 {
            gpu::stop(
                "out of device memory: # bytes were asked of an allocator whose fallback is abort_fb",
                [bytes as u64, 0, 0],
            );
        }
        block
    }

    /// A block of `bytes` at a multiple of `align`. No bytes give null.
    #[inline]
    pub fn allocate(self, bytes: usize, align: usize) -> *mut u8 {
        self.serve(bytes, align, |align| heap::for_program().allocate_aligned(bytes, align))
    }

    /// As [`Self::allocate`], for `count` zeroed items of `size`.
    #[inline]
    pub fn allocate_zeroed(self, count: usize, size: usize, align: usize) -> *mut u8 {
        let take = |align| heap::for_program().allocate_zeroed(count, size, align);
        self.serve(count.saturating_mul(size), align, take)
    }

    /// Resizes `block`, or frees it if `bytes` is 0.
    ///
    /// # Safety
    /// The block is null or live, and the caller's.
    #[inline]
    pub unsafe fn reallocate(self, block: *mut u8, bytes: usize) -> *mut u8 {
        let heap = heap::for_program();
        // SAFETY: the caller's promise.
        unsafe {
            if bytes == 0 {
                heap.free(block);
            }
            self.serve(bytes, MIN_ALIGN, |align| {
                let resized = heap.reallocate(block, bytes, align);
                if resized as usize & (align - 1) == 0 {
                    return resized;
                }
                // It stayed where an allocator of a lesser alignment had put it.
                let moved = heap.allocate_out_of_line(bytes, align);
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(resized, bytes);
                    heap.free_out_of_line(resized);
                }
                moved
            })
        }
    }
}

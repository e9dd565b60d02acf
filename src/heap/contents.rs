//! The operations that touch a block's contents: zeroing and moving.

use super::class::Class;
use super::{Heap, MIN_ALIGN, SLAB_BYTES, Start, bad_free};
use crate::gpu::Lanes;

/// Blocks start at multiples of this unit and hold whole units, so the widest access serves.
type Unit = u128;

/// Zeroes `memory`, sharing the work among `lanes`.
///
/// # Safety
/// All of `lanes` pass the same `memory`. It is writable, and starts and ends at multiples of 16.
#[inline]
pub unsafe fn clear_together(lanes: Lanes, memory: *mut [u8]) {
    let mut unit = lanes.rank() as usize;
    while unit < memory.len() / size_of::<Unit>() {
        // SAFETY: in bounds and aligned. Volatile, or LLVM makes the loop a byte-wise `memset`.
        unsafe { memory.cast::<Unit>().add(unit).write_volatile(0) };
        unit += lanes.count() as usize;
    }
    lanes.sync();
}

/// Copies the units that cover `bytes` between two blocks.
#[inline]
unsafe fn copy(from: *const Unit, to: *mut Unit, bytes: usize) {
    let units = bytes.div_ceil(size_of::<Unit>());
    let mut at = 0;
    // SAFETY: the caller's blocks are distinct and hold that many units.
    unsafe {
        // Four loads are in flight together; a lane that waits for each moves 16 bytes a round trip.
        while at + 4 <= units {
            let (from, to) = (from.add(at), to.add(at));
            (*to, *to.add(1), *to.add(2), *to.add(3)) =
                (*from, *from.add(1), *from.add(2), *from.add(3));
            at += 4;
        }
        while at < units {
            to.add(at).write_volatile(*from.add(at));
            at += 1;
        }
    }
}

impl Heap {
    /// Allocates `count` zeroed items of `size` bytes at a multiple of `align`, or returns null.
    #[inline]
    pub fn allocate_zeroed(&self, count: usize, size: usize, align: usize) -> *mut u8 {
        let bytes = count.saturating_mul(size);
        let block = self.allocate_out_of_line(bytes, align);
        if !block.is_null() {
            let memory =
                core::ptr::slice_from_raw_parts_mut(block, bytes.next_multiple_of(MIN_ALIGN));
            // SAFETY: the block is the caller's, and holds whole units.
            unsafe { clear_together(Lanes::caller(), memory) };
        }
        block
    }

    /// Resizes a block, moving it to a multiple of `align` if it must move. Null is allocated anew.
    /// On failure it returns null and leaves the block as it was.
    ///
    /// # Safety
    /// As for [`Self::free`].
    #[inline(never)]
    pub unsafe fn reallocate(&self, pointer: *mut u8, bytes: usize, align: usize) -> *mut u8 {
        if pointer.is_null() {
            return self.allocate_out_of_line(bytes, align);
        }
        let Start { slab, state, chunk } = self.start_of(pointer);
        let (usable, fits) = match state.class() {
            Some(class) => {
                if self.bitmap_word(slab, chunk / 64).load() & 1 << (chunk % 64) == 0 {
                    bad_free(pointer);
                }
                (class.bytes() as usize, Class::holding(bytes) == Some(class))
            }
            None => (
                state.run_length() as usize * SLAB_BYTES,
                bytes > Class::LARGEST && self.resize_run(slab, state.run_length(), bytes),
            ),
        };
        if fits {
            return pointer;
        }
        let moved = self.allocate_out_of_line(bytes, align);
        if moved.is_null() {
            return if bytes <= usable { pointer } else { moved };
        }
        // SAFETY: both blocks are the caller's and hold that many bytes.
        unsafe {
            copy(pointer.cast(), moved.cast(), usable.min(bytes));
            self.free_out_of_line(pointer);
        }
        moved
    }
}

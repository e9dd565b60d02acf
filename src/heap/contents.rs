//! The operations that touch a block's contents: zeroing and moving.

use super::class::Class;
use super::{Heap, MIN_ALIGN, Owner, SLAB_BYTES, bad_free};
use crate::gpu::Lanes;

/// Blocks start at multiples of this unit and hold whole units, so the widest access serves.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Unit(u128);

/// Zeroes `memory`, sharing the work among `lanes`.
///
/// # Safety
/// All of `lanes` pass the same `memory`. It is writable, and starts and ends at multiples of 16.
#[inline]
pub unsafe fn clear_together(lanes: Lanes, memory: *mut [u8]) {
    let mut unit = lanes.rank() as usize;
    while unit < memory.len() / size_of::<Unit>() {
        // SAFETY: in bounds and aligned. Volatile, or LLVM makes the loop a byte-wise `memset`.
        unsafe { memory.cast::<Unit>().add(unit).write_volatile(Unit(0)) };
        unit += lanes.count() as usize;
    }
    lanes.sync();
}

/// Copies the units that cover `bytes` between two blocks.
#[inline]
unsafe fn copy(from: *const Unit, to: *mut Unit, bytes: usize) {
    /// Loads in flight together; a lane that waits for each in turn moves 16 bytes a round trip.
    const BATCH: usize = 4;
    let units = bytes.div_ceil(size_of::<Unit>());
    let batched = units - units % BATCH;
    // SAFETY: the caller's blocks are distinct and hold that many units.
    unsafe {
        for batch in 0..units / BATCH {
            let values: [Unit; BATCH] =
                core::array::from_fn(|at| from.add(batch * BATCH + at).read());
            for (at, value) in values.into_iter().enumerate() {
                to.add(batch * BATCH + at).write(value);
            }
        }
        for unit in batched..units {
            to.add(unit).write_volatile(from.add(unit).read());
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
        let (usable, fits) = match self.owner(pointer) {
            Owner::Chunk { slab, index, class } => {
                if self.bitmap_word(slab, index / 64).load() & 1 << (index % 64) == 0 {
                    bad_free(pointer);
                }
                (class.bytes() as usize, Class::holding(bytes) == Some(class))
            }
            Owner::Run { first, length } => (
                length as usize * SLAB_BYTES,
                bytes > Class::LARGEST && self.resize_run(first, length, bytes),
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

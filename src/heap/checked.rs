//! The checked build's blocks: each is guarded, and is poisoned when it is freed.

use super::guard::{self, Label, MARGIN};
use super::{Heap, MIN_ALIGN, bad_free, clear_together};
use crate::gpu::{self, Lanes};
use core::ptr::{null_mut, slice_from_raw_parts_mut};

/// A heap as a program sees it. Each method has the contract of the [`Heap`]'s with its name.
#[derive(Clone, Copy)]
pub struct Checked<'heap>(pub &'heap Heap);

#[allow(missing_docs, clippy::missing_safety_doc)]
impl Checked<'_> {
    #[inline]
    pub fn allocate(self, bytes: usize) -> *mut u8 {
        self.allocate_aligned(bytes, MIN_ALIGN)
    }

    #[inline]
    pub fn allocate_aligned(self, bytes: usize, align: usize) -> *mut u8 {
        self.allocate_out_of_line(bytes, align)
    }

    #[inline(never)]
    pub fn allocate_out_of_line(self, bytes: usize, align: usize) -> *mut u8 {
        let before = align.max(MARGIN);
        let start =
            self.0.allocate_out_of_line(bytes.saturating_add(before).saturating_add(MARGIN), align);
        if start.is_null() {
            return start;
        }
        let block = start.wrapping_add(before);
        // SAFETY: both margins are in the block just allocated.
        unsafe { guard::surround(block, bytes, before as u64) };
        guard::set_accessible(block, bytes, false);
        block
    }

    #[inline]
    pub fn allocate_zeroed(self, count: usize, size: usize, align: usize) -> *mut u8 {
        let bytes = count.saturating_mul(size);
        let block = self.allocate_out_of_line(bytes, align);
        if !block.is_null() {
            let whole_units = bytes - bytes % MIN_ALIGN;
            // SAFETY: the block is the caller's.
            unsafe {
                clear_together(Lanes::caller(), slice_from_raw_parts_mut(block, whole_units));
                block.add(whole_units).write_bytes(0, bytes - whole_units);
            }
        }
        block
    }

    /// Stops the kernel unless `block` is live, with its guards intact.
    #[inline]
    fn inspect(self, block: *mut u8) -> Label {
        let outer = self.0.block_containing(block);
        // SAFETY: a block of the heap is readable.
        let label = outer.and_then(|outer| unsafe { guard::label_of(block, outer.start.as_ptr()) });
        let Some(label) = label else { bad_free(block) };
        // SAFETY: a sealed label describes the block after it.
        if let Some(at) = unsafe { guard::damage(block, label.bytes) } {
            gpu::stop(
                "a write to @ overran the block of # bytes at @",
                [at as u64, label.bytes as u64, block as u64],
            );
        }
        label
    }

    #[inline]
    pub unsafe fn free(self, block: *mut u8) {
        // SAFETY: passed on.
        unsafe { self.free_out_of_line(block) }
    }

    #[inline(never)]
    pub unsafe fn free_out_of_line(self, block: *mut u8) {
        if !block.is_null() {
            let Label { bytes, note: before, .. } = self.inspect(block);
            // SAFETY: the caller gives up the block, which lies that far into the heap's.
            unsafe {
                guard::poison(block, bytes);
                self.0.free_out_of_line(block.sub(before as usize));
            }
        }
    }

    /// It always moves the block, so that a use of the old address shows.
    #[inline]
    pub unsafe fn reallocate(self, block: *mut u8, bytes: usize, align: usize) -> *mut u8 {
        let kept = if block.is_null() { 0 } else { self.inspect(block).bytes.min(bytes) };
        let moved = self.allocate_out_of_line(bytes, align);
        if moved.is_null() {
            return null_mut();
        }
        // SAFETY: both blocks are the caller's, and hold that many bytes.
        unsafe {
            if kept != 0 {
                moved.copy_from_nonoverlapping(block, kept);
            }
            self.free_out_of_line(block);
        }
        moved
    }
}

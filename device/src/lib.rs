//! Safe access to warpstack's stack and heap from Rust GPU code.
//!
//! This crate only declares the entries of `warpstack.h`. The program links one of warpstack's
//! libraries, so its Rust, C and CUDA parts share one heap and one stack.
//!
//! ```
//! # use warpstack as _;
//! use warpstack_device::Frame;
//!
//! let mut squares = Frame::from_fn(100, |index| index * index);
//! squares.reverse();
//! assert_eq!(squares[0], 99 * 99);
//! ```

#![no_std]

use core::alloc::{GlobalAlloc, Layout};
use core::ops::{Deref, DerefMut};
use core::ptr::slice_from_raw_parts_mut;

unsafe extern "C" {
    safe fn warpstack_push(bytes: usize, use_shared: i16) -> *mut u8;
    fn warpstack_pop(frame: *mut u8);
    safe fn warpstack_aligned_alloc(align: usize, bytes: usize) -> *mut u8;
    fn warpstack_realloc(block: *mut u8, bytes: usize) -> *mut u8;
    fn warpstack_free(block: *mut u8);
}

/// A slice on the data-sharing stack, which every thread of the block can reach.
///
/// Dropping it pops it. Frames may be dropped in any order, but only by the thread that made them,
/// so a frame is not `Send`.
pub struct Frame<T> {
    items: *mut [T],
}

impl<T> Frame<T> {
    /// A frame of `length` items, each made by `item` from its index.
    ///
    /// It ends the kernel with a message if there is no memory for it.
    #[inline]
    pub fn from_fn(length: usize, mut item: impl FnMut(usize) -> T) -> Self {
        // The stack aligns a frame as its size suggests, up to this limit.
        const { assert!(align_of::<T>() <= 128) };
        let start = warpstack_push(length.saturating_mul(size_of::<T>()), 1).cast::<T>();
        let mut frame = Self { items: slice_from_raw_parts_mut(start, 0) };
        for index in 0..length {
            // SAFETY: within the frame, which is aligned for `T`.
            unsafe { start.add(index).write(item(index)) };
            frame.items = slice_from_raw_parts_mut(start, index + 1);
        }
        frame
    }
}

impl<T> Deref for Frame<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the items are initialised, and live until the frame is dropped.
        unsafe { &*self.items }
    }
}

impl<T> DerefMut for Frame<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the frame is borrowed exclusively.
        unsafe { &mut *self.items }
    }
}

impl<T> Drop for Frame<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this thread pushed the frame, and nothing borrows it any more.
        unsafe {
            self.items.drop_in_place();
            warpstack_pop(self.items.cast());
        }
    }
}

/// The slab heap, for `#[global_allocator]`.
pub struct Heap;

// SAFETY: the heap gives distinct, aligned blocks or null, and any thread may free them.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        warpstack_aligned_alloc(layout.align(), layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller's live block.
        unsafe { warpstack_free(block) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's live block, of which a new one gets the common part.
        unsafe {
            // A block that `warpstack_realloc` moves keeps no more than this alignment.
            if layout.align() <= 16 {
                return warpstack_realloc(block, bytes);
            }
            let moved = warpstack_aligned_alloc(layout.align(), bytes);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, bytes.min(layout.size()));
                warpstack_free(block);
            }
            moved
        }
    }
}

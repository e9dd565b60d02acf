//! Gives the simulated device a fixed amount of memory.
//!
//! On a CPU the heap takes the largest zeroed block that Rust's allocator grants. Left to the
//! system, a kernel that leaks would use up the host, and a seed would replay only on like machines.

use crate::settings::SETTINGS;
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

/// Only the heap asks for a block this large.
const LARGE: usize = 16 << 20;

struct Bounded;

#[global_allocator]
static ALLOCATOR: Bounded = Bounded;

/// Large blocks are mapped directly, because Valgrind's `calloc` would touch every page.
fn is_mapped(layout: Layout) -> bool {
    layout.size() >= LARGE && layout.align() <= LARGE
}

// SAFETY: a block is the system allocator's or a fresh mapping, and its layout says which.
unsafe impl GlobalAlloc for Bounded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_mapped(layout) {
            // SAFETY: the caller's promise.
            return unsafe { System.alloc(layout) };
        }
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the system's choice.
        let start = unsafe { libc::mmap(null_mut(), layout.size() + LARGE, access, kind, -1, 0) };
        if start == libc::MAP_FAILED {
            return null_mut();
        }
        // The heap's slabs then lie alike in every run. What is skipped costs only address space.
        start.cast::<u8>().wrapping_add((start as usize).wrapping_neg() % LARGE)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise. A fresh mapping is all zeros.
        unsafe {
            match is_mapped(layout) {
                false => System.alloc_zeroed(layout),
                true if layout.size() <= SETTINGS.heap_bytes => self.alloc(layout),
                true => null_mut(),
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from the same branch of `alloc`.
        unsafe {
            match is_mapped(layout) {
                false => System.dealloc(block, layout),
                true => _ = libc::munmap(block.cast(), layout.size()),
            }
        }
    }
}

//! The entries of `include/warpstack.h`.

use crate::heap::{self, Link, MIN_ALIGN, Stats};
use crate::stack::{self, Memory, Slot};

/// The meaning of a `UseSharedMemory` argument.
pub(super) fn memory(use_shared: i16) -> Memory {
    if use_shared != 0 { Memory::PreferShared } else { Memory::Global }
}

header_entries! {
    // The stack needs no initialisation, so a second call cannot reset a live one.
    fn __kmpc_data_sharing_init_stack() {}
    fn __kmpc_data_sharing_init_stack_spmd() {}

    fn __kmpc_data_sharing_push_stack(bytes: usize, use_shared: i16) -> *mut u8 {
        stack::global().push(bytes, memory(use_shared))
    }

    fn __kmpc_data_sharing_coalesced_push_stack(bytes: usize, use_shared: i16) -> *mut u8 {
        stack::global().push_coalesced(bytes, memory(use_shared))
    }

    fn __kmpc_data_sharing_pop_stack(frame: *mut u8) {
        // SAFETY: the entry's contract.
        unsafe { stack::global().pop(frame) }
    }

    // The OpenMP optimiser must see calls of these two. It lets them be inlined afterwards.
    #[inline(never)]
    fn __kmpc_alloc_shared(bytes: usize) -> *mut u8 {
        stack::global().push(bytes, Memory::PreferShared)
    }

    #[inline(never)]
    fn __kmpc_free_shared(frame: *mut u8, _bytes: usize) {
        // SAFETY: the entry's contract.
        unsafe { stack::global().pop(frame) }
    }

    fn warpstack_push(bytes: usize, use_shared: i16) -> *mut u8 {
        stack::global().push(bytes, memory(use_shared))
    }

    fn warpstack_pop(frame: *mut u8) {
        // SAFETY: the entry's contract.
        unsafe { stack::global().pop(frame) }
    }

    fn warpstack_current_slot() -> *mut Slot {
        stack::global().current_slot()
    }

    fn warpstack_malloc(bytes: usize) -> *mut u8 {
        heap::for_program().allocate(bytes)
    }

    fn warpstack_calloc(count: usize, size: usize) -> *mut u8 {
        heap::for_program().allocate_zeroed(count, size, MIN_ALIGN)
    }

    fn warpstack_aligned_alloc(align: usize, bytes: usize) -> *mut u8 {
        heap::for_program().allocate_aligned(bytes, align)
    }

    fn warpstack_realloc(block: *mut u8, bytes: usize) -> *mut u8 {
        // SAFETY: the entry's contract.
        unsafe { heap::for_program().reallocate(block, bytes, MIN_ALIGN) }
    }

    fn warpstack_free(block: *mut u8) {
        // SAFETY: the entry's contract.
        unsafe { heap::for_program().free(block) }
    }

    #[cfg(not(feature = "vendor-heap"))]
    fn warpstack_use_region(start: *mut u8, bytes: usize) -> i32 {
        // SAFETY: the entry's contract.
        unsafe { heap::use_region(start, bytes) }.into()
    }

    fn warpstack_heap_held() -> usize {
        heap::global().held()
    }

    fn warpstack_heap_stats(stats: *mut Stats) {
        // SAFETY: the entry's contract.
        heap::global().count(unsafe { &mut *stats })
    }

    fn warpstack_find_link() -> *const Link {
        heap::global().link().map_or(core::ptr::null(), core::ptr::from_ref)
    }

    fn warpstack_trim() {
        heap::global().drain_cache();
    }
}

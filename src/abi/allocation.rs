//! The allocators of C, C++ and OpenMP.

use crate::gpu;
use crate::heap::{self, MIN_ALIGN};
use crate::omp::allocator::{Allocator, Trait};
use core::slice::from_raw_parts;

#[cfg(not(feature = "vendor-heap"))]
device_entries! {
    fn malloc(bytes: usize) -> *mut u8 {
        heap::for_program().allocate(bytes)
    }

    fn free(block: *mut u8) {
        // SAFETY: the entry's contract.
        unsafe { heap::for_program().free(block) }
    }

    fn calloc(count: usize, size: usize) -> *mut u8 {
        heap::for_program().allocate_zeroed(count, size, MIN_ALIGN)
    }

    fn aligned_alloc(align: usize, bytes: usize) -> *mut u8 {
        heap::for_program().allocate_aligned(bytes, align)
    }

    fn realloc(block: *mut u8, bytes: usize) -> *mut u8 {
        // SAFETY: the entry's contract.
        unsafe { heap::for_program().reallocate(block, bytes, MIN_ALIGN) }
    }
}

// Plain `new` shares a heap with `malloc`, so that CUDA code can delete what this code creates.
#[cfg(feature = "vendor-heap")]
use heap::{free, malloc};

/// A GPU cannot throw, and callers of the throwing `new` never check its result.
fn or_stop(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() {
        gpu::stop(
            "out of device memory: # bytes were asked of operator new or an allocate clause, and the heap holds # bytes",
            [bytes as u64, heap::global().held() as u64, 0],
        );
    }
    block
}

/// Defines several entries with one body.
macro_rules! aliases {
    ($([$($name:ident),+] $parameters:tt -> $result:ty $body:block)*) => {$($(
        device_entries! { fn $name $parameters -> $result $body }
    )+)*};
}

/// `std::nothrow`, of which only the address is used.
#[cfg(gpu)]
#[unsafe(no_mangle)]
static _ZSt7nothrow: u8 = 0;

// In these mangled names `nw` is `new`, `na` `new[]`, `dl` `delete` and `da` `delete[]`.
aliases! {
    [_Znwm, _Znam](bytes: usize) -> *mut u8 {
        // SAFETY: any size is valid.
        or_stop(unsafe { malloc(bytes.max(1)) }, bytes)
    }
    [_ZnwmRKSt9nothrow_t, _ZnamRKSt9nothrow_t](bytes: usize, _: *const u8) -> *mut u8 {
        // SAFETY: any size is valid.
        unsafe { malloc(bytes.max(1)) }
    }
    [_ZnwmSt11align_val_t, _ZnamSt11align_val_t](bytes: usize, align: usize) -> *mut u8 {
        or_stop(heap::for_program().allocate_aligned(bytes, align), bytes)
    }
    [_ZnwmSt11align_val_tRKSt9nothrow_t, _ZnamSt11align_val_tRKSt9nothrow_t]
    (bytes: usize, align: usize, _: *const u8) -> *mut u8 {
        heap::for_program().allocate_aligned(bytes, align)
    }
}

/// Defines entries that free their first argument with `$free`, and ignore the rest.
macro_rules! frees {
    ($free:expr; $($name:ident($($ignored:ty),*)),+ $(,)?) => {$(
        device_entries! {
            fn $name(block: *mut u8 $(, _: $ignored)*) {
                // SAFETY: the entry's contract.
                unsafe { $free(block) }
            }
        }
    )+};
}

frees! {
    free;
    _ZdlPv(), _ZdlPvm(usize), _ZdlPvRKSt9nothrow_t(*const u8),
    _ZdaPv(), _ZdaPvm(usize), _ZdaPvRKSt9nothrow_t(*const u8),
}

frees! {
    |block| heap::for_program().free(block);
    _ZdlPvSt11align_val_t(usize), _ZdlPvmSt11align_val_t(usize, usize),
    _ZdaPvSt11align_val_t(usize), _ZdaPvmSt11align_val_t(usize, usize),
    _ZdlPvSt11align_val_tRKSt9nothrow_t(usize, *const u8),
    _ZdaPvSt11align_val_tRKSt9nothrow_t(usize, *const u8),
    omp_free(Allocator),
}

device_entries! {
    fn omp_init_allocator(_space: usize, count: i32, traits: *const Trait) -> Allocator {
        // SAFETY: the entry's contract.
        Allocator::with_traits(if count > 0 { unsafe { from_raw_parts(traits, count as usize) } } else { &[] })
    }

    // A handle is all there is of an allocator.
    fn omp_destroy_allocator(_: Allocator) {}

    fn omp_alloc(bytes: usize, allocator: Allocator) -> *mut u8 {
        allocator.allocate(bytes, MIN_ALIGN)
    }

    fn omp_aligned_alloc(align: usize, bytes: usize, allocator: Allocator) -> *mut u8 {
        allocator.allocate(bytes, align)
    }

    fn omp_calloc(count: usize, size: usize, allocator: Allocator) -> *mut u8 {
        allocator.allocate_zeroed(count, size, MIN_ALIGN)
    }

    fn omp_aligned_calloc(align: usize, count: usize, size: usize, allocator: Allocator) -> *mut u8 {
        allocator.allocate_zeroed(count, size, align)
    }

    fn omp_realloc(block: *mut u8, bytes: usize, allocator: Allocator, _: Allocator) -> *mut u8 {
        // SAFETY: the entry's contract.
        unsafe { allocator.reallocate(block, bytes) }
    }

    // Generated code calls these for `allocate` clauses, and never checks the result.
    fn __kmpc_alloc(_thread: i32, bytes: usize, allocator: *const u8) -> *mut u8 {
        or_stop(Allocator::from(allocator).allocate(bytes.max(1), MIN_ALIGN), bytes)
    }

    fn __kmpc_aligned_alloc(_thread: i32, align: usize, bytes: usize, allocator: *const u8) -> *mut u8 {
        or_stop(Allocator::from(allocator).allocate(bytes.max(1), align), bytes)
    }

    fn __kmpc_free(_thread: i32, block: *mut u8, _: *const u8) {
        // SAFETY: the entry's contract.
        unsafe { heap::for_program().free(block) }
    }
}

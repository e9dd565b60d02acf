//! What kernels need of the C and C++ libraries, but for their allocators.
//!
//! `cargo xtask dist` makes weak those that a program may define for itself.

use crate::gpu;
use core::ffi::c_char;
use core::slice::from_raw_parts;

device_entries! {
    fn __assert_fail(claim: *const c_char, file: *const c_char, line: u32, function: *const c_char) {
        // SAFETY: the entry's contract.
        unsafe { gpu::assertion_failed(claim, file, line, function) }
    }

    fn memcmp(left: *const u8, right: *const u8, bytes: usize) -> i32 {
        if bytes == 0 {
            return 0;
        }
        // SAFETY: the entry's contract.
        let mut pairs = unsafe { from_raw_parts(left, bytes).iter().zip(from_raw_parts(right, bytes)) };
        pairs.find(|(left, right)| left != right).map_or(0, |(&left, &right)| i32::from(left) - i32::from(right))
    }

    // Only with `-fno-builtin` does clang call these three.
    fn memset(to: *mut u8, byte: i32, bytes: usize) -> *mut u8 {
        // SAFETY: the entry's contract.
        unsafe { to.write_bytes(byte as u8, bytes) };
        to
    }

    fn memmove(to: *mut u8, from: *const u8, bytes: usize) -> *mut u8 {
        // SAFETY: the entry's contract.
        unsafe { to.copy_from(from, bytes) };
        to
    }

    fn memcpy(to: *mut u8, from: *const u8, bytes: usize) -> *mut u8 {
        // SAFETY: the entry's contract.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
        to
    }

    fn __cxa_pure_virtual() {
        gpu::stop("a pure virtual function was called", [0; 3]);
    }

    fn __cxa_deleted_virtual() {
        gpu::stop("a deleted virtual function was called", [0; 3]);
    }
}

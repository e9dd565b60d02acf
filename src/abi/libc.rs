//! What kernels need of the C library, but for its allocators.

use crate::gpu;
use core::ffi::c_char;

device_entries! {
    fn __assert_fail(claim: *const c_char, file: *const c_char, line: u32, function: *const c_char) {
        // SAFETY: the entry's contract.
        unsafe { gpu::assertion_failed(claim, file, line, function) }
    }
}

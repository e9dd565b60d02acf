//! Ends a kernel with a message.

use crate::gpu::{message, pause};
use core::ffi::c_char;

unsafe extern "C" {
    /// The driver prints these on the host's standard error, with the block and the thread.
    fn __assertfail(
        message: *const c_char,
        file: *const c_char,
        line: u32,
        function: *const c_char,
        char_size: usize,
    );
    fn vprintf(format: *const c_char, arguments: *const u8) -> i32;
}

/// Ends the kernel with `template`, in which each `#` (decimal) or `@` (an address) stands for the
/// next of `values`. One message is printed, however many threads stop.
#[inline(always)]
pub fn stop(template: &'static str, values: [u64; 3]) -> ! {
    // Passed apart, the values need no hardware stack.
    report(template, values[0], values[1], values[2])
}

#[cold]
#[inline(never)]
fn report(template: &'static str, first: u64, second: u64, third: u64) -> ! {
    if let Some(text) = message::keep_first(template, [first, second, third]) {
        // SAFETY: the strings end in a zero byte.
        unsafe { assertion_failed(text.cast(), c"warpstack".as_ptr(), 0, c"error".as_ptr()) };
    }
    // A trap now would lose the first thread's message. That thread ends the kernel long before
    // this bound.
    for _ in 0..1 << 24 {
        pause();
    }
    // SAFETY: ends the kernel.
    unsafe { core::arch::nvptx::trap() }
}

/// Ends the kernel because a C `assert` failed.
///
/// # Safety
/// The pointers are C strings.
#[cold]
pub unsafe fn assertion_failed(
    claim: *const c_char,
    file: *const c_char,
    line: u32,
    function: *const c_char,
) -> ! {
    // SAFETY: the caller's promise. The call ends the kernel.
    unsafe {
        __assertfail(claim, file, line, function, 1);
        core::arch::nvptx::trap()
    }
}

/// Prints a program's warning.
///
/// # Safety
/// The pointers are C strings.
#[cold]
pub unsafe fn warn(place: *const c_char, message: *const c_char) {
    // SAFETY: the format takes those two strings.
    unsafe { vprintf(c"%s warning: %s\n".as_ptr(), [place, message].as_ptr().cast()) };
}

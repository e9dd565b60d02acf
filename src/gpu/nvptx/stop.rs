//! Ends a kernel with a message.

use crate::gpu::{self, Axis, Notice, message, pause};
use core::arch::asm;
use core::ffi::c_char;

/// How long a stopping kernel waits for its message to be printed.
const PATIENCE_NANOSECONDS: u64 = 5_000_000_000;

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
        let notice = host_notice();
        if notice.is_null() {
            // SAFETY: the text ends in a zero byte.
            unsafe { tell_driver(text.cast()) }
        }
        // SAFETY: the host keeps its notice alive, and only this thread writes it.
        unsafe {
            ((*notice).block, (*notice).thread) = (gpu::block_id(Axis::X), gpu::thread_index());
            (&raw mut (*notice).text).copy_from_nonoverlapping(text, 1);
            (*notice).posted.store(1);
            wait_until(|| (*notice).printed.load() != 0);
        }
    } else {
        // A trap now would lose the first thread's message.
        wait_until(|| false);
    }
    // SAFETY: ends the kernel.
    unsafe { core::arch::nvptx::trap() }
}

#[inline(always)]
fn wait_until(done: impl Fn() -> bool) {
    let start = gpu::nanoseconds();
    while !done() && gpu::nanoseconds().saturating_sub(start) < PATIENCE_NANOSECONDS {
        pause();
    }
}

/// Where the heap's service takes a message, or null if the driver must print it.
///
/// Only the link can tell. `cli/src/host_messages.rs` changes the answer.
#[inline]
fn host_notice() -> *mut Notice {
    let notice;
    // SAFETY: sets a register.
    unsafe { asm!("mov.u64 {}, 0; // host notice", out(reg64) notice, options(nostack)) };
    notice
}

/// `cli/src/host_messages.rs` finds this by its name.
///
/// # Safety
/// `text` is a C string.
#[inline(never)]
unsafe fn tell_driver(text: *const c_char) -> ! {
    // SAFETY: the caller's promise.
    unsafe { assertion_failed(text, c"warpstack".as_ptr(), 0, c"error".as_ptr()) }
}

/// Ends the kernel because a C `assert` failed.
///
/// # Safety
/// The pointers are C strings.
#[inline(always)]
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

//! Ends a kernel. AMD's driver prints nothing for one, so the message is left for a debugger.

use crate::gpu::{DeviceWord, message, pause, system_fence};
use core::ffi::c_char;

unsafe extern "C" {
    #[link_name = "llvm.trap"]
    safe fn trap() -> !;
}

/// The address of the C string that says why a kernel trapped, or zero.
#[unsafe(export_name = "warpstack_stop_message")]
static MESSAGE: DeviceWord = DeviceWord::new(0);

/// Ends the kernel with `template`, in which each `#` (decimal) or `@` (an address) stands for the
/// next of `values`. One message is kept, however many threads stop.
#[cold]
#[inline(never)]
pub fn stop(template: &'static str, values: [u64; 3]) -> ! {
    if let Some(text) = message::keep_first(template, values) {
        publish(text.cast());
    }
    // The first thread is in another warp, or else has finished: its branch rejoins this one here.
    while MESSAGE.load() == 0 {
        pause();
    }
    trap()
}

fn publish(text: *const u8) {
    // The partner of both is the debugger, which reads the address and then the text.
    system_fence();
    MESSAGE.store(text as u64);
    system_fence();
}

/// Ends the kernel because a C `assert` failed.
///
/// # Safety
/// The pointers are C strings.
#[cold]
pub unsafe fn assertion_failed(
    claim: *const c_char,
    _file: *const c_char,
    _line: u32,
    _function: *const c_char,
) -> ! {
    publish(claim.cast());
    trap()
}

/// Leaves a program's warning for a debugger.
///
/// # Safety
/// The pointers are C strings.
#[cold]
pub unsafe fn warn(_place: *const c_char, message: *const c_char) {
    /// The address of the latest warning, or zero.
    #[unsafe(export_name = "warpstack_warning")]
    static WARNING: DeviceWord = DeviceWord::new(0);
    WARNING.store(message as u64);
}

//! Removes the temporary file that libomptarget loaded the image from, and would leave behind.
//!
//! The file stays until the end, because debuggers and deadlock reports read it.

use std::ffi::CStr;

/// How the plugin's files start. An image that was loaded from elsewhere is someone's own.
const TEMPORARY: &[u8] = b"/tmp/tmpfile_";

/// `warpstack cc` makes this the image's last destructor.
#[unsafe(export_name = "warpstack_simulated_remove_file")]
pub extern "C" fn remove() {
    // SAFETY: all zeros is a `Dl_info`, and on success `dladdr` puts a C string in it.
    unsafe {
        let mut image: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(remove as *const _, &mut image) != 0;
        if found && CStr::from_ptr(image.dli_fname).to_bytes().starts_with(TEMPORARY) {
            libc::unlink(image.dli_fname);
        }
    }
}

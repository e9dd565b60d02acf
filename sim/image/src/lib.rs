//! What `warpstack cc --simulate` links with a program's kernels.
//!
//! The kernels, this crate and the runtime form a shared library, the *image*, which libomptarget
//! loads as a device of its x86-64 plugin. The plugin maps data and calls each kernel once, and
//! `launch` turns that call into a grid of lanes. Only `host` is linked into the program itself.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

/// Defines what kernels know as `$prefix$name`, under the name that their calls are changed to.
macro_rules! kernel_entries {
    ($prefix:literal; $(fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(export_name = concat!("warpstack_simulated_", $prefix, stringify!($name)))]
        unsafe extern "C" fn $name $parameters $(-> $result)? $body
    )*};
}

mod file;
mod host;
mod launch;
mod locate;
mod memory;
mod printf;
mod settings;
mod shape;
mod spinning;

use warpstack_math as _;

/// `std::nothrow`, of which only the address is used.
#[unsafe(export_name = "warpstack_simulated__ZSt7nothrow")]
static NOTHROW: u8 = 0;

/// Ends the program, as a failed kernel does on a GPU.
fn fail(message: impl std::fmt::Display) -> ! {
    // SAFETY: null means every stream. What the kernel printed comes before its end.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    eprintln!("warpstack: error: {message}");
    file::remove();
    std::process::abort()
}

//! The exported C symbols. They translate arguments and hold no logic.
//!
//! Callers are generated code and C programs, and each entry's contract is the one that its caller
//! was written against: clang's, the OpenMP specification's, or that of `include/warpstack.h`.

/// Defines entries of `include/warpstack.h`, which have the same names on every target.
macro_rules! header_entries {
    ($($(#[$attribute:meta])* fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $parameters $(-> $result)? $body
    )*};
}

/// Defines entries that only device code calls. On a CPU the host's own libraries have these names,
/// so there they take a prefix, and simulated kernels are renamed to match.
macro_rules! device_entries {
    ($($(#[$attribute:meta])* fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        $(#[$attribute])*
        #[cfg_attr(gpu, unsafe(no_mangle))]
        #[cfg_attr(
            not(gpu),
            unsafe(export_name = concat!("warpstack_simulated_", stringify!($name)))
        )]
        #[allow(non_snake_case)]
        pub(super) unsafe extern "C" fn $name $parameters $(-> $result)? $body
    )*};
}

mod allocation;
mod atomics;
mod clang12;
mod clang23;
mod complex;
mod header;
mod kernel;
mod libc;
mod loops;
mod omp_api;
mod ompx_api;
mod reduction;
mod regions;
mod tasks;
#[cfg(target_arch = "nvptx64")]
mod upkeep;

/// The source location that generated code passes to most entries.
#[repr(C)]
struct Location {
    reserved: i32,
    flags: i32,
    more: [i32; 2],
    /// As in `;file;function;line;column;;`.
    text: *const core::ffi::c_char,
}

type Ident = *const Location;
type Pointer = *mut core::ffi::c_void;

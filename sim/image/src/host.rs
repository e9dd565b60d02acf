//! The program's side of a launch. The linker sends its calls of libomptarget through here.
//!
//! The x86-64 plugin tells a kernel nothing of the teams and threads that were asked for, so the
//! request goes along as one more argument.

use std::ffi::c_void;

/// What clang 22 passes for a launch. Each array has an item for each argument.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Request {
    version: u32,
    arguments: u32,
    bases: *const usize,
    pointers: *const usize,
    sizes: *const usize,
    kinds: *const usize,
    /// May be null.
    names: *const usize,
    /// May be null.
    mappers: *const usize,
    /// The iterations of the kernel's distributed loop, or 0.
    pub trip_count: u64,
    flags: u64,
    /// The `num_teams` clause. 0 means none, and -1 that the region has no `teams` construct.
    pub teams: [u32; 3],
    /// The least of the `thread_limit` and `num_threads` clauses. 0 means none.
    pub threads: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

/// The kind of an argument that is a parameter of the kernel, and is passed as it is.
const LITERAL_PARAMETER: usize = 0x120;

unsafe extern "C" {
    fn __real___tgt_target_kernel(
        location: *const c_void,
        device: i64,
        teams: i32,
        threads: i32,
        kernel: *const c_void,
        request: *mut Request,
    ) -> i32;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap___tgt_target_kernel(
    location: *const c_void,
    device: i64,
    teams: i32,
    threads: i32,
    kernel: *const c_void,
    request: &Request,
) -> i32 {
    let extended = |array: *const usize, last: usize| -> Vec<usize> {
        // SAFETY: an array that is not null has an item for each argument.
        let item = |index| if array.is_null() { 0 } else { unsafe { array.add(index).read() } };
        (0..request.arguments as usize).map(item).chain([last]).collect()
    };
    let address = std::ptr::from_ref(request) as usize;
    let arrays = [
        extended(request.bases, address),
        extended(request.pointers, address),
        extended(request.sizes, size_of::<usize>()),
        extended(request.kinds, LITERAL_PARAMETER),
        extended(request.names, 0),
        extended(request.mappers, 0),
    ];
    let [bases, pointers, sizes, kinds, names, mappers] =
        arrays.each_ref().map(|array| array.as_ptr());
    let arguments = request.arguments + 1;
    let mut request =
        Request { arguments, bases, pointers, sizes, kinds, names, mappers, ..*request };
    // SAFETY: the caller's launch, whose arrays live until it has ended.
    unsafe { __real___tgt_target_kernel(location, device, teams, threads, kernel, &mut request) }
}

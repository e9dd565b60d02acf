//! The entries that clang 19 calls, and later versions do not.

use crate::gpu::{self, ProgramWord};
use crate::omp::sync::Lock;

/// The eight bytes that guard a local static. Generated code reads the first before it calls.
#[repr(C)]
pub(super) struct Guard {
    initialised: ProgramWord,
    lock: Lock,
}

device_entries! {
    // Returns 1 to the one thread that must initialise the variable, which then holds the lock.
    fn __cxa_guard_acquire(guard: &Guard) -> i32 {
        guard.lock.acquire();
        let first = guard.initialised.load() == 0;
        if !first {
            guard.lock.release();
        }
        first.into()
    }

    fn __cxa_guard_release(guard: &Guard) {
        // The partner is generated code's acquiring load of the first byte.
        gpu::device_fence();
        guard.initialised.store(1);
        guard.lock.release();
    }
}

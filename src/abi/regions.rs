//! The entries for constructs inside a parallel region.

use super::{Ident, Pointer};
use crate::gpu::{self, Lanes};
use crate::omp::context::Context;
use crate::omp::copy_private::{self, AssignFn, List};
use crate::omp::schedule;
use crate::omp::sync::{self, Lock};
use core::ffi::c_char;

/// The severity of an `error` directive that lets the kernel go on.
const WARNING: i32 = 1;

fn is_thread(number: i32) -> i32 {
    (Context::current().thread_number() as i32 == number).into()
}

device_entries! {
    fn __kmpc_barrier(_: Ident, _thread: i32) {
        sync::barrier();
    }

    fn __kmpc_flush(_: Ident) {
        // The partner is the program's own flush on another thread, or on the host.
        gpu::system_fence();
    }

    fn __kmpc_error(location: Ident, severity: i32, message: *const c_char) {
        let message = if message.is_null() { c"no message".as_ptr() } else { message };
        // SAFETY: the entry's contract.
        unsafe {
            match severity {
                WARNING => gpu::warn((*location).text, message),
                _ => gpu::assertion_failed(message, (*location).text, 0, c"error directive".as_ptr()),
            }
        }
    }

    // Thread 0 runs every `single` region, so these three leave nothing to end.
    fn __kmpc_single(_: Ident, _thread: i32) -> i32 { is_thread(0) }
    fn __kmpc_master(_: Ident, _thread: i32) -> i32 { is_thread(0) }
    fn __kmpc_masked(_: Ident, _thread: i32, filter: i32) -> i32 { is_thread(filter) }
    fn __kmpc_end_single(_: Ident, _thread: i32) {}
    fn __kmpc_end_master(_: Ident, _thread: i32) {}
    fn __kmpc_end_masked(_: Ident, _thread: i32) {}

    fn __kmpc_copyprivate(_: Ident, _thread: i32, list_bytes: usize, list: List, assign: AssignFn, sends: i32) {
        // SAFETY: the entry's contract.
        unsafe { copy_private::broadcast(list, list_bytes / size_of::<*mut u8>(), assign, sends != 0) }
    }

    // One thread runs all of an ordered loop, in order, which meets every dependence.
    fn __kmpc_doacross_init(_: Ident, _thread: i32, _depth: i32, _bounds: Pointer) { schedule::keep_loop_whole(true) }
    fn __kmpc_doacross_fini(_: Ident, _thread: i32) { schedule::keep_loop_whole(false) }
    fn __kmpc_doacross_wait(_: Ident, _thread: i32, _iteration: Pointer) {}
    fn __kmpc_doacross_post(_: Ident, _thread: i32, _iteration: Pointer) {}
    fn __kmpc_ordered(_: Ident, _thread: i32) {}
    fn __kmpc_end_ordered(_: Ident, _thread: i32) {}

    fn __kmpc_critical(_: Ident, _thread: i32, lock: &Lock) { lock.acquire() }
    fn __kmpc_critical_with_hint(_: Ident, _thread: i32, lock: &Lock, _hint: u32) { lock.acquire() }
    fn __kmpc_end_critical(_: Ident, _thread: i32, lock: &Lock) { lock.release() }
    fn __kmpc_warp_active_thread_mask() -> u64 { Lanes::active().0 }
    fn __kmpc_syncwarp(lanes: u64) { Lanes(lanes).sync() }

    // Cancellation is off on the device, as `omp_get_cancellation` says, so nothing is cancelled.
    fn __kmpc_cancel(_: Ident, _thread: i32, _construct: i32) -> i32 { 0 }
    fn __kmpc_cancellationpoint(_: Ident, _thread: i32, _construct: i32) -> i32 { 0 }
    fn __kmpc_cancel_barrier(_: Ident, _thread: i32) -> i32 {
        sync::barrier();
        0
    }
}

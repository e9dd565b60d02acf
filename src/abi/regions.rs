//! The entries for constructs inside a parallel region.

use super::Ident;
use crate::gpu::{self, Lanes};
use crate::omp::context::Context;
use crate::omp::sync::{self, Lock};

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

    // Thread 0 runs every `single` region, so these three leave nothing to end.
    fn __kmpc_single(_: Ident, _thread: i32) -> i32 { is_thread(0) }
    fn __kmpc_master(_: Ident, _thread: i32) -> i32 { is_thread(0) }
    fn __kmpc_masked(_: Ident, _thread: i32, filter: i32) -> i32 { is_thread(filter) }
    fn __kmpc_end_single(_: Ident, _thread: i32) {}
    fn __kmpc_end_master(_: Ident, _thread: i32) {}
    fn __kmpc_end_masked(_: Ident, _thread: i32) {}

    // One thread runs all of an ordered loop.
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

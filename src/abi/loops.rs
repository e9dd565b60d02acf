//! The entries for worksharing loops, in each width and signedness.
//!
//! Generated code normalises a loop to rise by one, so every step is ignored.

use super::Ident;
use crate::omp::dispatch;
use crate::omp::schedule::{self, Counter, Kind};

/// # Safety
/// The pointers are valid, and `bounds` hold the loop's.
#[inline]
unsafe fn share_out<T: Counter>(
    kind: Kind,
    is_last: *mut i32,
    bounds: [*mut T; 2],
    stride: *mut T,
    chunk: T,
) {
    let zero = T::from_bits(0);
    // SAFETY: the caller's promise.
    unsafe {
        let share =
            schedule::static_share(kind, *bounds[0], *bounds[1], chunk.max(zero).above(zero));
        (*bounds[0], *bounds[1]) = (share.lower, share.upper);
        (*stride, *is_last) = (zero.advanced(share.stride), share.has_last.into());
    }
}

macro_rules! loop_entries {
    ($($counter:ty: $for_init:ident, $distribute_init:ident, $init:ident, $next:ident, $fini:ident;)*) => {$(
        loop_entries!(@static $counter: $for_init);
        loop_entries!(@static $counter: $distribute_init);
        device_entries! {
            fn $init(_: Ident, _thread: i32, kind: Kind, lower: $counter, upper: $counter, _step: $counter, chunk: $counter) {
                dispatch::start(kind, lower, upper, chunk.max(1) as u64);
            }

            fn $next(
                _: Ident, _thread: i32, is_last: *mut i32, lower: *mut $counter, upper: *mut $counter, stride: *mut $counter,
            ) -> i32 {
                let Some(chunk) = dispatch::next() else { return 0 };
                // SAFETY: the entry's contract.
                unsafe { (*is_last, *lower, *upper, *stride) = (chunk.is_last.into(), chunk.lower, chunk.upper, 1) };
                1
            }

            // It ends an iteration of an ordered loop, and one thread runs all of those.
            fn $fini(_: Ident, _thread: i32) {}
        }
    )*};
    (@static $counter:ty: $name:ident) => {
        device_entries! {
            fn $name(
                _: Ident, _thread: i32, kind: Kind, is_last: *mut i32, lower: *mut $counter, upper: *mut $counter,
                stride: *mut $counter, _step: $counter, chunk: $counter,
            ) {
                // SAFETY: the entry's contract.
                unsafe { share_out(kind, is_last, [lower, upper], stride, chunk) }
            }
        }
    };
}

loop_entries! {
    i32: __kmpc_for_static_init_4, __kmpc_distribute_static_init_4,
        __kmpc_dispatch_init_4, __kmpc_dispatch_next_4, __kmpc_dispatch_fini_4;
    u32: __kmpc_for_static_init_4u, __kmpc_distribute_static_init_4u,
        __kmpc_dispatch_init_4u, __kmpc_dispatch_next_4u, __kmpc_dispatch_fini_4u;
    i64: __kmpc_for_static_init_8, __kmpc_distribute_static_init_8,
        __kmpc_dispatch_init_8, __kmpc_dispatch_next_8, __kmpc_dispatch_fini_8;
    u64: __kmpc_for_static_init_8u, __kmpc_distribute_static_init_8u,
        __kmpc_dispatch_init_8u, __kmpc_dispatch_next_8u, __kmpc_dispatch_fini_8u;
}

// A loop holds nothing that must be given back.
device_entries! {
    fn __kmpc_for_static_fini(_: Ident, _thread: i32) {}
    fn __kmpc_distribute_static_fini(_: Ident, _thread: i32) {}
    fn __kmpc_dispatch_deinit(_: Ident, _thread: i32) {}
}

//! The atomic operations on objects that are too wide for the hardware, such as a `double _Complex`.
//!
//! Each is at least as strong as the ordering that it is asked for, among the device's threads.

use crate::omp::sync::exclusively;
use core::slice::from_raw_parts;

device_entries! {
    fn __atomic_load(bytes: usize, object: *mut u8, result: *mut u8, _order: i32) {
        // SAFETY: the entry's contract: each pointer is to `bytes`.
        exclusively(object, || unsafe { result.copy_from_nonoverlapping(object, bytes) })
    }

    fn __atomic_store(bytes: usize, object: *mut u8, value: *const u8, _order: i32) {
        // SAFETY: as for `__atomic_load`.
        exclusively(object, || unsafe { object.copy_from_nonoverlapping(value, bytes) })
    }

    fn __atomic_exchange(bytes: usize, object: *mut u8, value: *const u8, result: *mut u8, _order: i32) {
        exclusively(object, || {
            for at in 0..bytes {
                // SAFETY: as for `__atomic_load`. Byte by byte, `result` may be `value`.
                unsafe { result.add(at).write(object.add(at).replace(value.add(at).read())) }
            }
        })
    }

    fn __atomic_compare_exchange(
        bytes: usize, object: *mut u8, expected: *mut u8, value: *const u8, _success: i32, _failure: i32,
    ) -> bool {
        // SAFETY: as for `__atomic_load`.
        exclusively(object, || unsafe {
            let same = from_raw_parts(object, bytes).iter().eq(from_raw_parts(expected, bytes));
            let (to, from) = if same { (object, value) } else { (expected, object.cast_const()) };
            to.copy_from_nonoverlapping(from, bytes);
            same
        })
    }
}

//! The byte patterns of the checked build.

use core::ops::Range;

/// Fills the bytes around a block or a frame.
pub const GUARD: u8 = 0xa5;
/// Fills memory that has been given back. As a pointer it faults, and as a float it is a NaN.
pub const POISON: u8 = 0xff;

#[inline]
unsafe fn fill(memory: Range<*mut u8>, byte: u8) {
    // SAFETY: the caller's memory is writable.
    unsafe { memory.start.write_bytes(byte, memory.end as usize - memory.start as usize) }
}

/// Makes `memory` a guard.
///
/// # Safety
/// It is writable.
#[inline]
pub unsafe fn set(memory: Range<*mut u8>) {
    // SAFETY: passed on.
    unsafe { fill(memory, GUARD) }
}

/// Poisons `memory`.
///
/// # Safety
/// It is writable.
#[inline]
pub unsafe fn poison(memory: Range<*mut u8>) {
    // SAFETY: passed on.
    unsafe { fill(memory, POISON) }
}

/// The first byte of a guard that has been overwritten.
///
/// # Safety
/// The guard is readable.
#[inline]
pub unsafe fn damage(guard: Range<*mut u8>) -> Option<*mut u8> {
    let mut bytes = (guard.start as usize..guard.end as usize).map(|address| address as *mut u8);
    // SAFETY: within the guard.
    bytes.find(|byte| unsafe { byte.read() } != GUARD)
}

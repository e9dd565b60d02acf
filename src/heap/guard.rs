//! What the checked build puts around a frame or a block.
//!
//! ```text
//! | Label | guard | contents | guard |
//! ```

use core::ops::Range;

/// Fills the bytes around the contents.
pub const GUARD: u8 = 0xa5;
/// Fills memory that has been given back. As a pointer it faults, and as a float it is a NaN.
pub const POISON: u8 = 0xff;
/// The room before the contents, and after them. It keeps a frame's alignment.
pub const MARGIN: usize = 128;
/// One thread does the poisoning, so it stops after this many bytes.
const MOST_POISONED: usize = 1 << 20;

/// Says where the contents end.
#[repr(C)]
pub struct Label {
    /// Tells a label from other data.
    pub seal: u64,
    /// The size of the contents.
    pub bytes: usize,
    /// Whatever their allocator wants kept.
    pub note: u64,
}

#[inline]
fn seal(contents: *mut u8) -> u64 {
    contents as u64 ^ 0x6672_616d_6521_a5c3
}

#[inline]
fn guards(contents: *mut u8, bytes: usize) -> [Range<*mut u8>; 2] {
    let end = contents.wrapping_add(bytes);
    [contents.wrapping_sub(MARGIN - size_of::<Label>())..contents, end..end.wrapping_add(MARGIN)]
}

/// Labels and guards `bytes` at `contents`.
///
/// # Safety
/// The margins on both sides are writable, and `contents` is aligned to 16 bytes.
#[inline]
pub unsafe fn surround(contents: *mut u8, bytes: usize, note: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        contents.sub(MARGIN).cast::<Label>().write(Label { seal: seal(contents), bytes, note });
        for Range { start, end } in guards(contents, bytes) {
            start.write_bytes(GUARD, end as usize - start as usize);
        }
    }
}

/// Tells a memory checker, if one runs the simulator, whether the program may touch the guards.
#[inline]
#[cfg_attr(gpu, allow(unused_variables))]
pub fn set_accessible(contents: *mut u8, bytes: usize, accessible: bool) {
    #[cfg(not(gpu))]
    crate::gpu::cpu::set_accessible(guards(contents, bytes), accessible);
}

/// The label of `contents`, if it has one that starts at or after `lowest`.
///
/// # Safety
/// Memory from `lowest` to `contents` is readable.
#[inline]
pub unsafe fn label_of(contents: *mut u8, lowest: *mut u8) -> Option<Label> {
    let label = contents.wrapping_sub(MARGIN).cast::<Label>();
    // SAFETY: the caller's promise.
    (label.cast() >= lowest && label.is_aligned())
        .then(|| unsafe { label.read() })
        .filter(|label| label.seal == seal(contents))
}

/// The first guard byte that has been overwritten.
///
/// # Safety
/// The contents were surrounded, with that size.
#[inline]
pub unsafe fn damage(contents: *mut u8, bytes: usize) -> Option<*mut u8> {
    set_accessible(contents, bytes, true);
    guards(contents, bytes).into_iter().find_map(|guard| {
        let mut bytes =
            (guard.start as usize..guard.end as usize).map(|address| address as *mut u8);
        // SAFETY: within the guard.
        bytes.find(|byte| unsafe { byte.read() } != GUARD)
    })
}

/// Poisons the contents and their label.
///
/// # Safety
/// As for [`damage`], and nothing uses them again.
#[inline]
pub unsafe fn poison(contents: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { contents.sub(MARGIN).write_bytes(POISON, MARGIN + bytes.min(MOST_POISONED)) }
}

//! The checked build's frames: each has a label and guard bytes, and is poisoned when it is popped.
//!
//! ```text
//! | Label | guard | frame | guard |
//! ```

use super::bad_pop;
use super::group::{LARGEST_FRAME, Request};
use super::slot::SlotPtr;
use crate::gpu::{self, Lanes};
use crate::heap::guard;
use core::ops::Range;

/// The room before a frame, and the least after it. It keeps the frame's alignment.
const MARGIN: usize = SlotPtr::ALIGN;
/// The owner of a frame that several lanes share.
const COALESCED: u64 = u64::MAX;

#[repr(C)]
struct Label {
    seal: u64,
    bytes: usize,
    owner: u64,
}

#[inline]
fn seal(frame: *mut u8) -> u64 {
    frame as u64 ^ 0x6672_616d_6521_a5c3
}

#[inline]
fn guards(frame: *mut u8, bytes: usize) -> [Range<*mut u8>; 2] {
    let end = frame.wrapping_add(bytes);
    [frame.wrapping_sub(MARGIN - size_of::<Label>())..frame, end..end.wrapping_add(MARGIN)]
}

/// Serves `request` from a larger frame, which `push` supplies.
#[inline]
pub(super) fn push(request: Request, push: impl Fn(Request) -> *mut u8) -> *mut u8 {
    let lanes = Lanes::active();
    let bytes = match request.bytes {
        bytes @ ..=LARGEST_FRAME => bytes.next_multiple_of(MARGIN) + 2 * MARGIN,
        refused => refused,
    };
    // Lanes share a coalesced frame only if their padded sizes match, so unequal sizes stay unequal.
    let distinction = if request.coalesced { request.bytes % MARGIN * MARGIN } else { 0 };
    let start = push(Request { bytes: bytes.saturating_add(distinction), ..request });
    let frame = start.wrapping_add(MARGIN);
    let owner = if request.coalesced { COALESCED } else { gpu::lane().into() };
    // SAFETY: all within the frame just pushed. Lanes that share it write the same values.
    unsafe {
        start.cast::<Label>().write(Label { seal: seal(frame), bytes: request.bytes, owner });
        guards(frame, request.bytes).into_iter().for_each(|range| guard::set(range));
    }
    lanes.sync();
    #[cfg(not(gpu))]
    gpu::cpu::set_accessible(guards(frame, request.bytes), request.coalesced);
    frame
}

/// Stops the kernel unless `frame` is one of the caller's, with its guards intact.
///
/// # Safety
/// `span` is readable and holds `frame`. If it is the caller's, the caller gives it up.
#[inline]
pub(super) unsafe fn retire(frame: *mut u8, span: Range<*mut u8>) {
    let label = frame.wrapping_sub(MARGIN).cast::<Label>();
    if label.cast() < span.start || !label.is_aligned() {
        bad_pop(frame);
    }
    // SAFETY: the label is in `span`, and a sealed one describes the frame after it.
    unsafe {
        let Label { seal: found, bytes, owner } = label.read();
        if found != seal(frame) || ![COALESCED, gpu::lane().into()].contains(&owner) {
            bad_pop(frame);
        }
        #[cfg(not(gpu))]
        gpu::cpu::set_accessible(guards(frame, bytes), true);
        if let Some(at) = guards(frame, bytes).into_iter().find_map(|range| guard::damage(range)) {
            gpu::stop(
                "a write to @ overran the frame of # bytes at @",
                [at as u64, bytes as u64, frame as u64],
            );
        }
        if owner != COALESCED {
            guard::poison(label.cast()..frame.wrapping_add(bytes));
        }
    }
}

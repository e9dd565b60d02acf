//! The checked build's frames: each is guarded, and is poisoned when it is popped.

use super::bad_pop;
use super::group::{LARGEST_FRAME, Request};
use crate::gpu::{self, Lanes};
use crate::heap::guard::{self, Label, MARGIN};
use core::ops::Range;

/// A label notes the lane that owns its frame, or this for a frame that several share.
const COALESCED: u64 = u64::MAX;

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
    unsafe { guard::surround(frame, request.bytes, owner) };
    lanes.sync();
    guard::set_accessible(frame, request.bytes, request.coalesced);
    frame
}

/// Stops the kernel unless `frame` is one of the caller's, with its guards intact.
///
/// # Safety
/// `span` is readable and holds `frame`. If it is the caller's, the caller gives it up.
#[inline]
pub(super) unsafe fn retire(frame: *mut u8, span: Range<*mut u8>) {
    // SAFETY: the caller's promise, and a sealed label describes the frame after it.
    unsafe {
        let label = guard::label_of(frame, span.start);
        let label = label.filter(|label| [COALESCED, gpu::lane().into()].contains(&label.note));
        let Some(Label { bytes, note: owner, .. }) = label else { bad_pop(frame) };
        if let Some(at) = guard::damage(frame, bytes) {
            gpu::stop(
                "a write to @ overran the frame of # bytes at @",
                [at as u64, bytes as u64, frame as u64],
            );
        }
        if owner != COALESCED {
            guard::poison(frame, bytes);
        }
    }
}

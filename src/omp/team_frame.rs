//! The one frame that holds a whole team's escaping locals, as clang 12 and older expect it.
//!
//! In an SPMD kernel every thread makes each call. In a generic one only the main thread does.

use super::context::{Context, Flag};
use super::team::team;
use super::{hardware_thread, sync};
use crate::gpu;
use crate::stack::{self, Memory};

/// Pushes a frame, and gives all of the callers its address.
#[inline]
pub fn push(bytes: usize, memory: Memory) -> *mut u8 {
    let push = || {
        let frame = stack::global().push(bytes, memory);
        // SAFETY: the team's memory, and only this thread reads the field.
        unsafe { (*team()).frame = frame };
        frame
    };
    if !Context::current().has(Flag::Spmd) {
        return push();
    }
    sync::broadcast((hardware_thread() == 0).then(|| push().cast()), gpu::barrier, |frame| {
        frame.cast()
    })
}

/// Pops `frame`, or else the team's latest frame, once all of the callers are done with it.
///
/// # Safety
/// The frame is from [`push`].
#[inline]
pub unsafe fn pop(frame: Option<*mut u8>) {
    finish_writes();
    if !Context::current().has(Flag::Spmd) || hardware_thread() == 0 {
        // SAFETY: this thread pushed the frame.
        unsafe { stack::global().pop(frame.unwrap_or((*team()).frame)) };
    }
}

/// Waits until all of the callers have finished their accesses to the team's frame.
#[inline]
pub fn finish_writes() {
    if Context::current().has(Flag::Spmd) {
        gpu::barrier();
    }
}

//! The `copyprivate` clause: one thread's private variables are assigned to the other threads'.
//!
//! No thread can read another's hardware stack, and generated code tells no variable's size. So the
//! sender first assigns each variable on its hardware stack to zeroed room that is surely enough.

use super::context::Context;
use super::sync;
use crate::gpu::{self, Lanes};
use crate::heap;
use crate::stack::{self, Memory};

/// The addresses of a thread's variables.
pub type List = *mut *mut u8;
/// Assigns each variable of one list to that of another, as `(to, from)`.
pub type AssignFn = extern "C" fn(List, List);

/// The stack aligns a frame to this if it divides the frame's size.
const ALIGN: usize = 128;

/// Pushes a frame that starts with a list like `list`, of variables that the whole team can read.
///
/// # Safety
/// As for [`broadcast`].
unsafe fn publish(list: List, count: usize, assign: AssignFn) -> List {
    // SAFETY: the list has `count` addresses.
    let variables = unsafe { core::slice::from_raw_parts(list, count) };
    let room = |variable| gpu::private_bytes_from(variable).next_multiple_of(ALIGN);
    let mut used = size_of_val(variables).next_multiple_of(ALIGN);
    let bytes = used + variables.iter().map(|&variable| room(variable)).sum::<usize>();
    let frame = stack::global().push(bytes, Memory::PreferShared);
    let published: List = frame.cast();
    // SAFETY: the frame is the caller's, and holds the list and each variable's room.
    unsafe {
        heap::clear_together(Lanes::caller(), core::ptr::slice_from_raw_parts_mut(frame, bytes));
        for (index, &variable) in variables.iter().enumerate() {
            // A variable that the team can reach stands for itself, and is assigned to itself.
            let place = if room(variable) == 0 { variable } else { frame.add(used) };
            published.add(index).write(place);
            used += room(variable);
        }
    }
    if bytes > size_of_val(variables).next_multiple_of(ALIGN) {
        assign(published, list);
    }
    published
}

/// Gives the variables of the one thread that `sends` to the innermost team, which all calls this.
///
/// # Safety
/// `list` has `count` variables of the caller's, and `assign` is for them.
pub unsafe fn broadcast(list: List, count: usize, assign: AssignFn, sends: bool) {
    if Context::current().team_size() == 1 {
        return;
    }
    // SAFETY: the caller's promise.
    let published = sends.then(|| unsafe { publish(list, count, assign) }.cast());
    sync::broadcast(published, sync::barrier, |published| {
        if !sends {
            assign(list, published.cast());
        }
    });
    if let Some(frame) = published {
        // SAFETY: this thread pushed it, and the broadcast's last barrier ended all reads of it.
        unsafe { stack::global().pop(frame.cast()) };
    }
}

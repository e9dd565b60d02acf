//! The data-sharing stack: memory for locals that other threads of the team may reach.
//!
//! Each warp has a *chain* of *slots*. Lanes that push together get their *frames* side by side in
//! the current slot, under one *record* that says which of them are still live. A thread pops its
//! own frames, in any order. The stack needs no initialisation.

mod chain;
mod checked;
mod group;
mod slot;
mod warp;

pub use slot::Slot;

use crate::gpu::{self, Lanes};
use crate::heap::{self, Heap};
use chain::Chain;
use group::{Pop, Request};
use warp::Warp;

/// Where a frame may lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// In the root slot, in shared memory, if it fits there.
    PreferShared,
    /// Always in a slot from the heap.
    Global,
}

/// When an empty stack gives its last slot back to the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reclaim {
    /// At once.
    WhenEmpty,
    /// In [`Stack::exit_thread`], which every thread must call. A loop then costs no heap operation.
    AtExit,
}

/// The calling thread's stack, with the heap that its slots come from.
///
/// A block uses one heap for all of its pushes.
#[derive(Clone, Copy)]
pub struct Stack<'heap> {
    heap: &'heap Heap,
    /// `None` leaves it to the link.
    reclaim: Option<Reclaim>,
}

/// The stack on the image's heap.
#[inline]
pub fn global() -> Stack<'static> {
    Stack { heap: heap::global(), reclaim: None }
}

/// `cli/src/exit_hook.rs` finds this by its name.
#[inline(never)]
extern "C" fn exit_hook() {
    global().exit_thread();
}

#[inline]
fn bad_pop(frame: *mut u8) -> ! {
    gpu::stop(
        "pop of @, which is not a live frame of this thread: it was popped already, or pushed by \
         another thread, or never pushed",
        [frame as u64, 0, 0],
    )
}

impl<'heap> Stack<'heap> {
    /// The stack whose slots come from `heap`.
    #[inline]
    pub fn on(heap: &'heap Heap) -> Self {
        Self { heap, reclaim: Some(Reclaim::WhenEmpty) }
    }

    /// This stack, with another time for tail reclamation.
    #[inline]
    pub fn reclaiming(self, reclaim: Reclaim) -> Self {
        Self { reclaim: Some(reclaim), ..self }
    }

    /// Gives the caller a frame of `bytes`, or stops the kernel.
    ///
    /// The frame is aligned to 16 bytes, and to the largest power of two up to 128 that divides
    /// `bytes`.
    #[inline]
    pub fn push(self, bytes: usize, memory: Memory) -> *mut u8 {
        self.push_request(Request { bytes, memory, coalesced: false })
    }

    /// As [`Self::push`], but lanes that ask for the same size together get the same frame. It
    /// lives until each of them has popped it.
    #[inline]
    pub fn push_coalesced(self, bytes: usize, memory: Memory) -> *mut u8 {
        self.push_request(Request { bytes, memory, coalesced: true })
    }

    #[inline]
    fn push_request(self, request: Request) -> *mut u8 {
        let push = |request| group::push(self.heap, Lanes::active(), request);
        if cfg!(feature = "checked") { checked::push(request, push) } else { push(request) }
    }

    /// Gives a frame back. A pointer that is seen not to be a live frame stops the kernel.
    ///
    /// # Safety
    /// The caller pushed `frame`, and no thread uses it again.
    #[inline]
    pub unsafe fn pop(self, frame: *mut u8) {
        let linked = || match gpu::runs_at_exit(exit_hook) {
            true => Reclaim::AtExit,
            false => Reclaim::WhenEmpty,
        };
        let reclaim = self.reclaim.unwrap_or_else(linked);
        group::pop(self.heap, Lanes::active(), Pop { frame, reclaim });
    }

    /// Reclaims the warp's last slot if no lane has a frame. The caller pushes no more.
    #[inline]
    pub fn exit_thread(self) {
        let (lanes, warp) = (Lanes::active(), Warp::calling(self.heap));
        // The leader's release must cover the other lanes' use of their frames.
        lanes.sync();
        // A lane that is in the chain now has yet to get here.
        if lanes.caller_leads() && warp.rests_in_use() {
            let mut entered = warp.enter(Lanes::caller());
            if entered.chain.in_use && !entered.chain.has_frames() {
                entered.chain.reclaim_tail();
            }
            entered.leave();
        }
    }

    /// The calling warp's current slot, or null if the warp has no live frame.
    ///
    /// It holds until the next push or pop by any lane of the warp.
    pub fn current_slot(self) -> *mut Slot {
        self.read(Chain::current_slot)
    }

    /// Marks the end of the calling thread. The checked build stops the kernel if it has a frame.
    #[inline]
    pub fn end_thread(self) {
        let frames = if cfg!(feature = "checked") { self.read(Chain::frames_of_caller) } else { 0 };
        if frames != 0 {
            gpu::stop("a thread ended with # frames that it has not popped", [frames as u64, 0, 0]);
        }
    }

    #[inline]
    fn read<T>(self, read: impl Fn(Chain<'heap>) -> T) -> T {
        let lanes = Lanes::active();
        let entered = Warp::calling(self.heap).enter(lanes);
        let value = read(entered.chain);
        lanes.sync();
        entered.leave();
        value
    }
}

//! One warp's chain of slots.
//!
//! The chain starts at the root, in shared memory. Every slot after the root, up to the current
//! one, holds a live frame. At most one spare slot follows the current one.

use super::slot::{Fill, Record, Slot, SlotPtr, Trailer};
use super::warp::Warp;
use super::{Memory, bad_pop};
use crate::gpu::{self, Lanes};
use crate::heap::{Block, LARGEST_CHUNK, SLAB_BYTES};
use core::ops::Range;
use core::ptr::NonNull;

/// The least size of a slot from the heap. Slots double from here, up to the largest chunk.
const DEFAULT_SLOT: usize = 4096;
/// A larger slot serves one push, and only one that fills half of it, so that a small frame never
/// keeps much memory from the heap.
const LARGEST_SHARED_SLOT: usize = SLAB_BYTES;
/// A larger slot goes back to the heap as soon as it empties.
const LARGEST_SPARE: usize = 2 << 20;

#[repr(C)]
pub(super) struct State {
    slot: SlotPtr,
    /// The spare slot, or else the current one.
    tail: SlotPtr,
    fill: Fill,
}

/// A record, with its slot and its frames.
pub(super) struct Found {
    slot: SlotPtr,
    record: *mut Record,
    pub frames: Range<*mut u8>,
}

/// A locked chain.
#[derive(Clone, Copy)]
pub(super) struct Chain<'heap> {
    pub warp: Warp<'heap>,
    /// Whether there is a live frame. If not, the state is stale.
    live: bool,
}

// The functions that are not inlined take the chain by value, which keeps it in registers.
impl<'heap> Chain<'heap> {
    /// # Safety
    /// The caller's group has the warp's chain to itself, and `live` says whether it has a frame.
    #[inline]
    pub unsafe fn of(warp: Warp<'heap>, live: bool) -> Self {
        Self { warp, live }
    }

    #[inline]
    pub fn is_live(self) -> bool {
        self.live
    }

    #[inline]
    fn state(self) -> State {
        // SAFETY: the chain is locked.
        unsafe { self.warp.state().read() }
    }

    #[inline]
    fn set_state(self, state: State) {
        // SAFETY: the chain is locked.
        unsafe { self.warp.state().write(state) }
    }

    #[inline]
    fn set_fill(self, fill: Fill) {
        // SAFETY: the chain is locked.
        unsafe { (*self.warp.state()).fill = fill }
    }

    #[inline]
    fn root(self) -> SlotPtr {
        // SAFETY: the warp's own memory, and the chain is locked.
        unsafe { SlotPtr::at(self.warp.root().0) }
    }

    pub fn current_slot(self) -> *mut Slot {
        if self.live { self.state().slot.start().cast() } else { core::ptr::null_mut() }
    }

    /// Makes room for the frames of `lanes`: `bytes` in all, at a multiple of `align`.
    #[inline]
    pub fn push(&mut self, lanes: Lanes, bytes: usize, align: usize, memory: Memory) -> *mut u8 {
        let root = self.root();
        if !self.live {
            let fill = root.format(self.warp.root().1, self.warp.cookie());
            self.set_state(State { slot: root, tail: root, fill });
            self.live = true;
        }
        let State { slot, fill, .. } = self.state();
        match fill.place(bytes, align) {
            Some(frames) if slot != root || memory == Memory::PreferShared => {
                self.record(fill, lanes, frames.wrapping_add(bytes));
                frames
            }
            _ => self.push_in_next_slot(lanes, bytes, align),
        }
    }

    /// Adds a record to the current slot, which has `fill`, for frames that stop at `end`.
    #[inline]
    fn record(self, fill: Fill, live: Lanes, end: *mut u8) {
        let newest = fill.newest.wrapping_sub(1);
        // SAFETY: `Fill::place` left room for the record.
        unsafe { newest.write(Record { start: fill.stack_ptr, live }) };
        self.set_fill(Fill { stack_ptr: end, newest });
    }

    #[inline(never)]
    fn push_in_next_slot(self, lanes: Lanes, bytes: usize, align: usize) -> *mut u8 {
        let State { slot, tail, fill } = self.state();
        let needed = bytes + SlotPtr::OVERHEAD;
        let suits = |size: usize| size >= needed && size <= LARGEST_SHARED_SLOT.max(2 * needed);
        let next = if tail != slot && suits(tail.bytes()) {
            tail
        } else {
            if tail != slot {
                self.release(tail);
            }
            let next = self.new_slot(needed, slot, lanes);
            slot.link(Some(next));
            next
        };
        next.set_prev_fill(fill);
        let fill = next.empty_fill();
        self.set_state(State { slot: next, tail: next, fill });
        let frames = next.start().wrapping_add(size_of::<Slot>().max(align));
        let end = match next.bytes() > LARGEST_SHARED_SLOT {
            true => fill.newest.wrapping_sub(1).cast(),
            false => frames.wrapping_add(bytes),
        };
        self.record(fill, lanes, end);
        frames
    }

    /// A slot of at least `needed` bytes, to follow `current`.
    #[inline]
    fn new_slot(self, needed: usize, current: SlotPtr, lanes: Lanes) -> SlotPtr {
        let heap = self.warp.heap;
        let first = current == self.root();
        let parked = if first && needed <= LARGEST_CHUNK { heap.unpark(needed) } else { None };
        let block = parked.unwrap_or_else(|| {
            let doubled = if first { 0 } else { LARGEST_CHUNK.min(2 * current.bytes()) };
            let bytes = needed.max(DEFAULT_SLOT).max(doubled);
            heap.allocate_block(bytes).unwrap_or_else(|| {
                gpu::stop(
                    "out of device memory for the data-sharing stack: # bytes were asked for the \
                     escaping locals of # threads, and the heap holds # bytes. Use fewer teams or \
                     threads, or smaller local arrays",
                    [(needed - SlotPtr::OVERHEAD) as u64, lanes.count().into(), heap.held() as u64],
                )
            })
        });
        // SAFETY: the heap just gave the block to this warp.
        let slot = unsafe { SlotPtr::at(block.start.as_ptr()) };
        slot.format(block.bytes, self.warp.cookie());
        slot
    }

    /// Frees a slot that is leaving the chain.
    #[inline]
    fn release(self, slot: SlotPtr) {
        slot.disown();
        // SAFETY: the slot came from the heap, and holds no live frame.
        unsafe { self.warp.heap.free(slot.start()) };
    }

    /// The newest record, which is where a pop most often finds its frame. The chain is live.
    #[inline]
    pub fn newest(self) -> Found {
        let State { slot, fill, .. } = self.state();
        // SAFETY: the current slot of a live chain has a record.
        let start = unsafe { (*fill.newest).start };
        Found { slot, record: fill.newest, frames: start..fill.stack_ptr }
    }

    /// The record whose frames hold `frame`. The cost does not depend on the chain's length.
    #[inline]
    pub fn find(self, frame: *mut u8) -> Option<Found> {
        let State { slot: current, tail, fill } = self.state();
        let (root, root_bytes) = self.warp.root();
        let slot = if (current.data()..fill.stack_ptr).contains(&frame) {
            current
        } else if (root..root.wrapping_add(root_bytes)).contains(&frame) {
            self.root()
        } else {
            let block = self.warp.heap.block_containing(frame)?;
            let trailer = block.start.as_ptr().wrapping_add(block.bytes - size_of::<Trailer>());
            // SAFETY: the block is heap memory, and only this warp's slots hold its cookie.
            unsafe {
                let owner = (&raw const (*trailer.cast::<Trailer>()).owner).read_volatile();
                (owner == self.warp.cookie()).then(|| SlotPtr::at(block.start.as_ptr()))?
            }
        };
        let fill = match slot {
            _ if slot == current => fill,
            _ if slot == tail => return None,
            _ => slot.next().prev_fill(),
        };
        let (record, frames) = slot.record_of(fill, frame)?;
        Some(Found { slot, record, frames })
    }

    /// Ends the frames that `lanes` have under a record. One of them is `frame`.
    #[inline]
    pub fn pop(&mut self, found: Found, lanes: Lanes, frame: *mut u8) {
        // SAFETY: the record is in a slot of the locked chain.
        let live = unsafe { &mut (*found.record).live };
        if !live.covers(lanes) {
            bad_pop(frame);
        }
        *live = live.without(lanes);
        if *live != Lanes::NONE {
            return;
        }
        let State { slot, tail, fill } = self.state();
        if found.slot != slot {
            return self.trim_earlier_slot(found.slot, found.record);
        }
        if found.record == fill.newest {
            let fill = slot.trimmed(fill);
            self.set_fill(fill);
            if fill.stack_ptr == slot.data() {
                self.live = tail != self.root() && self.leave_empty_slot();
            }
        }
    }

    /// Acts on the death of `record`, in a slot before the current one.
    #[inline(never)]
    fn trim_earlier_slot(self, slot: SlotPtr, record: *mut Record) {
        let next = slot.next();
        let fill = next.prev_fill();
        if record == fill.newest {
            let fill = slot.trimmed(fill);
            if fill.stack_ptr != slot.data() || slot == self.root() {
                return next.set_prev_fill(fill);
            }
            next.set_prev_fill(slot.prev_fill());
            slot.prev().link(Some(next));
            self.release(slot);
        }
    }

    /// Acts on the current slot's emptying, and returns whether the chain is still live.
    #[inline(never)]
    fn leave_empty_slot(self) -> bool {
        let State { slot, mut tail, .. } = self.state();
        let root = self.root();
        if slot != root {
            if tail != slot {
                self.release(tail);
                slot.link(None);
                tail = slot;
            }
            let (prev, fill) = (slot.prev(), slot.prev_fill());
            if fill.stack_ptr != root.data() {
                if slot.bytes() > LARGEST_SPARE {
                    self.release(slot);
                    prev.link(None);
                    tail = prev;
                }
                self.set_state(State { slot: prev, tail, fill });
                return true;
            }
        }
        // Tail reclamation: the stack is empty, and `tail` is its one slot from the heap.
        let bytes = tail.bytes();
        tail.disown();
        // SAFETY: the slot is a block of the heap, and holds no live frame.
        unsafe {
            self.warp.heap.park(Block { start: NonNull::new_unchecked(tail.start()), bytes })
        };
        false
    }
}

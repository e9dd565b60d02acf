//! One warp's chain of slots.
//!
//! The chain starts at the root, in shared memory. Every slot after the root, up to the current
//! one, holds a live frame. At most one spare slot follows the current one.

use super::slot::{Fill, Record, Slot, SlotPtr, Trailer};
use super::warp::Warp;
use super::{Memory, bad_pop};
use crate::gpu::{self, Lanes};
use crate::heap::{Block, Heap, LARGEST_CHUNK};
use core::ops::Range;
use core::ptr::NonNull;

/// The least size of a slot from the heap. Slots double from here, up to the next size.
const DEFAULT_SLOT: usize = 8 << 10;
const LARGEST_DOUBLED_SLOT: usize = 32 << 10;
/// A larger slot serves one push, and only one that fills half of it, so that a small frame never
/// keeps much memory from the heap.
const LARGEST_SHARED_SLOT: usize = 64 << 10;
/// A larger slot goes back to the heap as soon as it empties.
const LARGEST_SPARE: usize = 2 << 20;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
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

impl<'heap> Chain<'heap> {
    /// # Safety
    /// The caller's group has the warp's chain to itself, and `live` says whether it has a frame.
    #[inline]
    pub unsafe fn of(warp: Warp<'heap>, live: bool) -> Self {
        Self { warp, live }
    }

    /// The live chain that the caller has locked. Functions that are not inlined start from this,
    /// because passing a chain would put it on the hardware stack.
    #[inline]
    fn locked(heap: &'heap Heap) -> Self {
        Self { warp: Warp::calling(heap), live: true }
    }

    #[inline]
    pub fn is_live(self) -> bool {
        self.live
    }

    #[inline]
    pub fn set_live(&mut self, live: bool) {
        self.live = live;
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

    /// How many live frames the calling lane has.
    #[inline]
    pub fn frames_of_caller(self) -> usize {
        if !self.live {
            return 0;
        }
        let (State { mut slot, mut fill, .. }, mut frames) = (self.state(), 0);
        loop {
            frames += slot.records(&fill).iter().filter(|record| record.live.has_caller()).count();
            if slot == self.root() {
                return frames;
            }
            (slot, fill) = (slot.prev(), slot.prev_fill());
        }
    }

    /// Makes room for the frames of `lanes`, which all call this: `bytes` in all, at a multiple of
    /// `align`.
    #[inline]
    pub fn push(&mut self, lanes: Lanes, bytes: usize, align: usize, memory: Memory) -> *mut u8 {
        let (root, root_bytes) = (self.root(), self.warp.root().1);
        let empty = State { slot: root, tail: root, fill: root.fill_when_empty(root_bytes) };
        let State { slot, fill, .. } = if self.live { self.state() } else { empty };
        let frames =
            fill.place(bytes, align).filter(|_| slot != root || memory == Memory::PreferShared);
        lanes.sync();
        let mut next_slot_frames = core::ptr::null_mut();
        if lanes.caller_leads() {
            if !self.live {
                root.format(root_bytes);
                self.set_state(empty);
            }
            match frames {
                Some(frames) => self.record(fill, lanes, frames.wrapping_add(bytes)),
                None => {
                    next_slot_frames = Self::push_in_next_slot(self.warp.heap, lanes, bytes, align)
                }
            }
        }
        self.live = true;
        frames.unwrap_or_else(|| lanes.broadcast(next_slot_frames))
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
    fn push_in_next_slot(heap: &'heap Heap, lanes: Lanes, bytes: usize, align: usize) -> *mut u8 {
        let chain = Self::locked(heap);
        let State { slot, tail, fill } = chain.state();
        let needed = bytes + SlotPtr::OVERHEAD;
        let spare_bytes = if tail != slot { tail.bytes() } else { 0 };
        let (next, next_bytes) =
            if (needed..=LARGEST_SHARED_SLOT.max(2 * needed)).contains(&spare_bytes) {
                (tail, spare_bytes)
            } else {
                if tail != slot {
                    chain.release(tail);
                }
                let (next, next_bytes) = chain.new_slot(needed, slot);
                slot.link(Some(next));
                (next, next_bytes)
            };
        next.enter(next_bytes, fill, chain.warp.cookie());
        let fill = next.fill_when_empty(next_bytes);
        chain.set_state(State { slot: next, tail: next, fill });
        let frames = next.start().wrapping_add(size_of::<Slot>().max(align));
        let end = match next_bytes > LARGEST_SHARED_SLOT {
            true => fill.newest.wrapping_sub(1).cast(),
            false => frames.wrapping_add(bytes),
        };
        chain.record(fill, lanes, end);
        frames
    }

    /// A slot of at least `needed` bytes to follow `current`, and its size.
    #[inline]
    fn new_slot(self, needed: usize, current: SlotPtr) -> (SlotPtr, usize) {
        let heap = self.warp.heap;
        let first = current == self.root();
        let parked = if first && needed <= LARGEST_CHUNK { heap.unpark(needed) } else { None };
        let block = parked.unwrap_or_else(|| {
            let doubled = if first { 0 } else { LARGEST_DOUBLED_SLOT.min(2 * current.bytes()) };
            let bytes = needed.max(DEFAULT_SLOT).max(doubled);
            heap.allocate_block(bytes).unwrap_or_else(|| {
                gpu::stop(
                    "out of device memory for the data-sharing stack: a warp asked # bytes for its \
                     escaping locals, # are in use, and the limit is # or what the GPU has free. \
                     Use fewer teams or threads or smaller local arrays, or raise \
                     WARPSTACK_HEAP_LIMIT if it is set. A CUDA program must call warpstack_start",
                    [needed - SlotPtr::OVERHEAD, heap.held(), heap.capacity()].map(|n| n as u64),
                )
            })
        });
        // SAFETY: the heap just gave the block to this warp.
        let slot = unsafe { SlotPtr::at(block.start.as_ptr()) };
        slot.format(block.bytes);
        (slot, block.bytes)
    }

    /// Frees a slot that is leaving the chain.
    #[inline]
    fn release(self, slot: SlotPtr) {
        slot.disown();
        // SAFETY: the slot came from the heap, and holds no live frame.
        unsafe { self.warp.heap.free_out_of_line(slot.start()) };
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
            return Self::trim_earlier_slot(self.warp.heap, found.slot, found.record);
        }
        if found.record == fill.newest {
            let fill = slot.trimmed(fill);
            self.set_fill(fill);
            if fill.stack_ptr == slot.data() {
                self.live = tail != self.root() && Self::leave_empty_slot(self.warp.heap);
            }
        }
    }

    /// Acts on the death of `record`, in a slot before the current one.
    #[inline(never)]
    fn trim_earlier_slot(heap: &'heap Heap, slot: SlotPtr, record: *mut Record) {
        let (chain, next) = (Self::locked(heap), slot.next());
        let fill = next.prev_fill();
        if record == fill.newest {
            let fill = slot.trimmed(fill);
            if fill.stack_ptr != slot.data() || slot == chain.root() {
                return next.set_prev_fill(fill);
            }
            next.set_prev_fill(slot.prev_fill());
            slot.prev().link(Some(next));
            chain.release(slot);
        }
    }

    /// Acts on the current slot's emptying, and returns whether the chain is still live.
    #[inline(never)]
    fn leave_empty_slot(heap: &'heap Heap) -> bool {
        let chain = Self::locked(heap);
        let State { slot, mut tail, .. } = chain.state();
        let root = chain.root();
        if slot != root {
            if tail != slot {
                chain.release(tail);
                slot.link(None);
                tail = slot;
            }
            let (prev, fill) = (slot.prev(), slot.prev_fill());
            if fill.stack_ptr != root.data() {
                if slot.bytes() > LARGEST_SPARE {
                    chain.release(slot);
                    prev.link(None);
                    tail = prev;
                }
                chain.set_state(State { slot: prev, tail, fill });
                return true;
            }
        }
        // Tail reclamation: the stack is empty, and `tail` is its one slot from the heap.
        let bytes = tail.bytes();
        tail.disown();
        // SAFETY: the slot is a block of the heap, and holds no live frame.
        unsafe { heap.park(Block { start: NonNull::new_unchecked(tail.start()), bytes }) };
        false
    }
}

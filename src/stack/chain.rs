//! One warp's chain of slots.
//!
//! The chain starts at the root, in shared memory. Every slot after the root, up to the current
//! one, holds a live frame. At most one spare slot follows the current one.

use super::slot::{Fill, Record, Slot, SlotPtr, Trailer};
use super::warp::Warp;
use super::{Memory, Reclaim};
use crate::gpu::{self, Lanes};
use crate::heap::{Block, Heap, LARGEST_CHUNK};
use core::ops::Range;
use core::ptr::{NonNull, null_mut};

/// The least size of a slot from the heap. Slots double from here, up to the next size.
const DEFAULT_SLOT: usize = 8 << 10;
const LARGEST_DOUBLED_SLOT: usize = 32 << 10;
/// A larger slot serves one push, and only one that fills half of it, so that a small frame never
/// keeps much memory from the heap.
const LARGEST_SHARED_SLOT: usize = 64 << 10;
/// A larger slot goes back to the heap as soon as it empties.
const LARGEST_SPARE: usize = 2 << 20;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct State {
    fill: Fill,
    slot: SlotPtr,
    /// The spare slot, or else the current one.
    tail: SlotPtr,
    /// The size of the spare slot, or 0.
    spare_bytes: usize,
}

/// A record, with its slot and its frames.
pub(super) struct Found {
    slot: SlotPtr,
    record: *mut Record,
    pub frames: Range<*mut u8>,
    live: Lanes,
}

impl Found {
    /// Whether `frame` is among the frames, and the calling lane has yet to pop its own.
    #[inline]
    pub fn has_callers(&self, frame: *mut u8) -> bool {
        (self.frames.start <= frame) & (frame < self.frames.end) & self.live.has_caller()
    }
}

/// A locked chain.
#[derive(Clone, Copy)]
pub(super) struct Chain<'heap> {
    pub warp: Warp<'heap>,
    /// Whether it has a frame or a spare slot. If not, the state is stale.
    pub in_use: bool,
}

impl<'heap> Chain<'heap> {
    /// # Safety
    /// The caller's group has the warp's chain to itself, and `in_use` is true of it.
    #[inline]
    pub unsafe fn of(warp: Warp<'heap>, in_use: bool) -> Self {
        Self { warp, in_use }
    }

    /// The chain in use that the caller has locked. Functions that are not inlined start from this,
    /// because passing a chain would put it on the hardware stack.
    #[inline]
    fn locked(heap: &'heap Heap) -> Self {
        Self { warp: Warp::calling(heap), in_use: true }
    }

    #[inline]
    pub fn state(self) -> State {
        // SAFETY: the chain is locked.
        unsafe { (*self.warp.header()).state }
    }

    #[inline]
    fn set_state(self, state: State) {
        // SAFETY: the chain is locked.
        unsafe { (*self.warp.header()).state = state }
    }

    #[inline]
    fn set_fill(self, fill: Fill) {
        // SAFETY: the chain is locked.
        unsafe { (*self.warp.header()).state.fill = fill }
    }

    #[inline]
    fn root(self) -> SlotPtr {
        // SAFETY: the warp's own memory, and the chain is locked.
        unsafe { SlotPtr::at(self.warp.root().0) }
    }

    #[inline]
    pub fn has_frames(self) -> bool {
        self.in_use && self.state().fill.stack_ptr != self.root().data()
    }

    pub fn current_slot(self) -> *mut Slot {
        if self.has_frames() { self.state().slot.start().cast() } else { null_mut() }
    }

    /// How many live frames the calling lane has.
    #[inline]
    pub fn frames_of_caller(self) -> usize {
        if !self.in_use {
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
    #[inline(always)]
    pub fn push(&mut self, lanes: Lanes, bytes: usize, align: usize, memory: Memory) -> *mut u8 {
        let (root, root_bytes) = (self.root(), self.warp.root().1);
        let fill = root.fill_when_empty(root_bytes);
        let empty = State { fill, slot: root, tail: root, spare_bytes: 0 };
        let state = if self.in_use { self.state() } else { empty };
        let welcome = state.slot != root || memory == Memory::PreferShared;
        let frames = state.fill.place(bytes, align).filter(|_| welcome);
        lanes.sync();
        let leads = lanes.caller_leads();
        if leads && !self.in_use {
            root.format(root_bytes);
            self.set_state(empty);
        }
        self.in_use = true;
        let Some(frames) = frames else {
            let frames = leads.then(|| self.push_in_next_slot(state, lanes, bytes, align));
            return lanes.broadcast(frames.unwrap_or(null_mut()));
        };
        if leads {
            self.record(state.fill, lanes, frames.wrapping_add(bytes));
        }
        frames
    }

    /// Adds a record to the current slot, which has `fill`, for frames that stop at `end`.
    #[inline]
    fn record(self, fill: Fill, live: Lanes, end: *mut u8) {
        let newest = fill.newest.wrapping_sub(1);
        // SAFETY: `Fill::place` left room for the record.
        unsafe { newest.write(Record { start: fill.stack_ptr, live }) };
        self.set_fill(Fill { stack_ptr: end, newest });
    }

    #[inline(always)]
    fn push_in_next_slot(self, state: State, lanes: Lanes, bytes: usize, align: usize) -> *mut u8 {
        let needed = bytes + SlotPtr::OVERHEAD;
        let (mut next, mut next_bytes) = (state.tail, state.spare_bytes);
        if !(needed..=LARGEST_SHARED_SLOT.max(2 * needed)).contains(&next_bytes) {
            (next, next_bytes) = Self::replace_spare(self.warp.heap, needed);
        }
        let fill = next.fill_when_empty(next_bytes);
        next.enter(fill, state.fill);
        self.set_state(State { fill, slot: next, tail: next, spare_bytes: 0 });
        let frames = next.start().wrapping_add(size_of::<Slot>().max(align));
        let end = match next_bytes > LARGEST_SHARED_SLOT {
            true => fill.newest.wrapping_sub(1).cast(),
            false => frames.wrapping_add(bytes),
        };
        self.record(fill, lanes, end);
        frames
    }

    /// Links a new slot of at least `needed` bytes after the current one. Returns it and its size.
    #[inline(never)]
    fn replace_spare(heap: &'heap Heap, needed: usize) -> (SlotPtr, usize) {
        let chain = Self::locked(heap);
        let State { slot: current, spare_bytes, .. } = chain.state();
        if spare_bytes != 0 {
            Self::release_spare(heap);
        }
        let first = current == chain.root();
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
        slot.set_owner(block.bytes, chain.warp.cookie());
        current.link(Some(slot));
        (slot, block.bytes)
    }

    #[inline(never)]
    fn release_spare(heap: &'heap Heap) {
        let chain = Self::locked(heap);
        let state = chain.state();
        state.slot.link(None);
        chain.set_state(State { tail: state.slot, spare_bytes: 0, ..state });
        chain.release(state.tail);
    }

    /// Frees a slot that is leaving the chain.
    #[inline]
    fn release(self, slot: SlotPtr) {
        slot.set_owner(slot.bytes(), 0);
        // SAFETY: the slot came from the heap, and holds no live frame.
        unsafe { self.warp.heap.free_block(NonNull::new_unchecked(slot.start())) };
    }

    /// The newest record, if it has `frame` of the calling lane. That is the usual case.
    #[inline]
    pub fn in_newest(self, frame: *mut u8) -> Option<Found> {
        let State { slot, fill, .. } = self.state();
        // SAFETY: the current slot of a chain with frames has a record.
        let Record { start, live } = self.has_frames().then(|| unsafe { *fill.newest })?;
        let found = Found { slot, record: fill.newest, frames: start..fill.stack_ptr, live };
        found.has_callers(frame).then_some(found)
    }

    /// The record whose frames hold `frame`. The cost does not depend on the chain's length.
    #[inline]
    pub fn find(self, frame: *mut u8) -> Option<Found> {
        let State { slot: current, tail, fill, .. } = self.state();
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
        // SAFETY: the record is in a slot of the locked chain.
        Some(Found { slot, record, frames, live: unsafe { (*record).live } })
    }

    /// Ends the frames that `lanes` have under a record. `state` is the chain's.
    #[inline(always)]
    pub fn pop(&mut self, state: State, found: &Found, lanes: Lanes, reclaim: Reclaim) {
        let live = found.live.without(lanes);
        let is_newest = found.record == state.fill.newest;
        if live != Lanes::NONE || !is_newest {
            // SAFETY: the record is in a slot of the locked chain.
            unsafe { (*found.record).live = live };
            if live == Lanes::NONE && found.slot != state.slot {
                Self::trim_earlier_slot(self.warp.heap, found.slot, found.record);
            }
            return;
        }
        let fill = state.slot.trimmed(found.record, found.frames.start);
        if fill.stack_ptr == state.slot.data() {
            self.leave_empty_slot(State { fill, ..state }, reclaim);
        } else {
            self.set_fill(fill);
        }
    }

    /// Acts on the death of `record`, in a slot before the current one.
    #[inline(never)]
    fn trim_earlier_slot(heap: &'heap Heap, slot: SlotPtr, record: *mut Record) {
        let (chain, next) = (Self::locked(heap), slot.next());
        if record == next.prev_fill().newest {
            // SAFETY: the record is in a slot of the locked chain.
            let fill = slot.trimmed(record, unsafe { (*record).start });
            if fill.stack_ptr != slot.data() || slot == chain.root() {
                return next.set_prev_fill(fill);
            }
            next.set_prev_fill(slot.prev_fill());
            slot.prev().link(Some(next));
            chain.release(slot);
        }
    }

    /// Acts on the current slot's emptying, which `state` shows.
    #[inline(always)]
    fn leave_empty_slot(&mut self, mut state: State, reclaim: Reclaim) {
        let (heap, root, slot) = (self.warp.heap, self.root(), state.slot);
        if slot != root {
            if state.spare_bytes != 0 {
                Self::release_spare(heap);
            }
            let (spare_bytes, fill) = slot.leave(state.fill);
            state = State { fill, slot: slot.prev(), tail: slot, spare_bytes };
        }
        self.set_state(state);
        if state.fill.stack_ptr != root.data() {
            if state.spare_bytes > LARGEST_SPARE {
                Self::release_spare(heap);
            }
        } else if state.spare_bytes == 0 {
            self.in_use = false;
        } else if reclaim == Reclaim::WhenEmpty || state.spare_bytes > LARGEST_SHARED_SLOT {
            self.reclaim_tail();
        }
    }

    /// Gives up the spare slot of a chain that has no frame.
    #[inline]
    pub fn reclaim_tail(&mut self) {
        #[inline(never)]
        fn park(heap: &Heap, slot: SlotPtr, bytes: usize) {
            slot.set_owner(bytes, 0);
            // SAFETY: the slot is a block of the heap, and holds no live frame.
            unsafe { heap.park(Block { start: NonNull::new_unchecked(slot.start()), bytes }) };
        }
        let State { tail, spare_bytes, .. } = self.state();
        park(self.warp.heap, tail, spare_bytes);
        self.in_use = false;
    }
}

//! Turns the calls of converged lanes into as few changes of their warp's chain as possible.

use super::chain::{Chain, Found};
use super::slot::SlotPtr;
use super::warp::Warp;
use super::{Memory, Reclaim, bad_pop, checked};
use crate::gpu::{self, Lanes};
use crate::heap::{Heap, MIN_ALIGN};
use core::ptr::null_mut;

/// No GPU has this much memory, and a warp's worth of such frames cannot overflow a size.
pub(super) const LARGEST_FRAME: usize = 1 << 48;
/// Frames of unequal sizes share a record only up to this size, because one live frame keeps all of
/// its record's memory.
const LARGEST_MIXED_FRAME: usize = 4096;

/// One lane's push.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub bytes: usize,
    pub memory: Memory,
    pub coalesced: bool,
}

impl Request {
    /// The distance between frames. A frame of no bytes still needs an address of its own.
    #[inline]
    fn stride(self) -> usize {
        if self.bytes == 0 { SlotPtr::ALIGN } else { self.bytes.next_multiple_of(MIN_ALIGN) }
    }

    /// Equal for requests that are alike.
    #[inline]
    fn key(self) -> u64 {
        (self.bytes as u64) << 2 | u64::from(self.coalesced) << 1 | self.memory as u64
    }
}

/// Where a group's frames lie relative to each other.
struct Layout {
    total: usize,
    align: usize,
    /// The caller's frame.
    offset: usize,
}

impl Layout {
    /// For a `group` whose lanes all make `request`.
    #[inline]
    fn uniform(group: Lanes, request: Request) -> Self {
        let stride = request.stride();
        let align = 1 << (stride | SlotPtr::ALIGN).trailing_zeros();
        let (count, rank) = if request.coalesced { (1, 0) } else { (group.count(), group.rank()) };
        Self { total: count as usize * stride, align, offset: rank as usize * stride }
    }

    /// For small frames of any sizes. The sums are taken a bit at a time, which suits any group.
    #[inline]
    fn mixed(group: Lanes, request: Request) -> Self {
        let units = request.stride().div_ceil(SlotPtr::ALIGN);
        let mut layout = Self { total: 0, align: SlotPtr::ALIGN, offset: 0 };
        for bit in 0..=(LARGEST_MIXED_FRAME / SlotPtr::ALIGN).ilog2() {
            let with_bit = group.ballot(units >> bit & 1 != 0);
            layout.total += with_bit.count() as usize * (SlotPtr::ALIGN << bit);
            layout.offset += with_bit.rank() as usize * (SlotPtr::ALIGN << bit);
        }
        layout
    }
}

/// Pushes a frame for each of `lanes`, which all call this.
#[inline]
pub(super) fn push(heap: &Heap, lanes: Lanes, request: Request) -> *mut u8 {
    if request.bytes > LARGEST_FRAME {
        gpu::stop(
            "a frame of # bytes was asked of the data-sharing stack, which is more than any GPU \
             holds. Check the size of the local array for a negative or uninitialised length",
            [request.bytes as u64, 0, 0],
        );
    }
    let warp = Lanes::whole_warp();
    if gpu::as_divergent(lanes == warp && warp.matching(request.key()) == warp) {
        push_group(heap, warp, Layout::uniform(warp, request), request.memory)
    } else if lanes == Lanes::caller() {
        push_alone(heap, request.bytes, request.memory)
    } else {
        push_in_groups(heap, lanes, request.bytes, request.memory, request.coalesced)
    }
}

/// In this copy the votes fall away.
#[inline(never)]
fn push_alone(heap: &Heap, bytes: usize, memory: Memory) -> *mut u8 {
    let (lane, request) = (Lanes::caller(), Request { bytes, memory, coalesced: false });
    push_group(heap, lane, Layout::uniform(lane, request), memory)
}

#[inline(always)]
fn push_group(heap: &Heap, group: Lanes, layout: Layout, memory: Memory) -> *mut u8 {
    let mut entered = Warp::calling(heap).enter(group);
    let frames = entered.chain.push(group, layout.total, layout.align, memory);
    entered.leave();
    frames.wrapping_add(layout.offset)
}

#[inline(never)]
fn push_in_groups(
    heap: &Heap,
    lanes: Lanes,
    bytes: usize,
    memory: Memory,
    coalesced: bool,
) -> *mut u8 {
    let request = Request { bytes, memory, coalesced };
    let mut group = lanes.matching(request.key());
    let mixes = group != lanes && !coalesced && bytes <= LARGEST_MIXED_FRAME;
    if group != lanes {
        group = lanes.matching(if mixes { Request { bytes: 0, ..request } } else { request }.key());
    }
    let mut frame = null_mut();
    // The groups go in turn: in lockstep, one could not wait for another's lock.
    for leader in lanes.ballot(group.caller_leads()).iter() {
        lanes.detour(leader == group.leader(), |_| {
            let layout =
                if mixes { Layout::mixed(group, request) } else { Layout::uniform(group, request) };
            frame = push_group(heap, group, layout, memory);
        });
    }
    frame
}

/// One lane's pop.
#[derive(Clone, Copy)]
pub(super) struct Pop {
    pub frame: *mut u8,
    pub reclaim: Reclaim,
}

impl Pop {
    /// Lets the checked build see the frame, which is among those of `found`.
    #[inline]
    fn inspect(self, found: &Found) {
        if cfg!(feature = "checked") {
            // SAFETY: those are frames of this warp, and the caller gives its own up.
            unsafe { checked::retire(self.frame, found.frames.clone()) }
        }
    }
}

/// Pops the frame of each of `lanes`, which all call this.
#[inline]
pub(super) fn pop(heap: &Heap, lanes: Lanes, pop: Pop) {
    if gpu::as_divergent(lanes == Lanes::whole_warp()) {
        pop_together(heap, Lanes::whole_warp(), pop);
    } else if lanes == Lanes::caller() {
        pop_alone(heap, pop);
    } else {
        pop_part_of_warp(heap, lanes, pop);
    }
}

#[inline(never)]
fn pop_alone(heap: &Heap, pop: Pop) {
    pop_together(heap, Lanes::caller(), pop);
}

#[inline(never)]
fn pop_part_of_warp(heap: &Heap, lanes: Lanes, pop: Pop) {
    if gpu::as_divergent(true) {
        pop_together(heap, lanes, pop);
    }
}

#[inline(always)]
fn pop_together(heap: &Heap, lanes: Lanes, pop: Pop) {
    let mut entered = Warp::calling(heap).enter(lanes);
    let chain = &mut entered.chain;
    let newest = chain.in_newest(pop.frame);
    let all_newest = lanes.ballot(newest.is_some()) == lanes;
    match newest.filter(|_| all_newest) {
        Some(newest) => pop_group(chain, lanes, lanes, &newest, pop),
        None => chain.in_use = pop_scattered(heap, chain.in_use, lanes, pop),
    }
    entered.leave();
}

/// Has the leader of `lanes` pop the frames of `group`.
#[inline(always)]
fn pop_group(chain: &mut Chain, lanes: Lanes, group: Lanes, found: &Found, pop: Pop) {
    let state = chain.state();
    if group.has_caller() {
        pop.inspect(found);
    }
    lanes.sync();
    if lanes.caller_leads() {
        chain.pop(state, found, group, pop.reclaim);
    }
}

/// Pops frames that are not all under the newest record. It tells the leader whether the chain is
/// still `in_use`.
#[inline(never)]
fn pop_scattered(heap: &Heap, in_use: bool, lanes: Lanes, pop: Pop) -> bool {
    // SAFETY: the caller has entered the chain.
    let mut chain = unsafe { Chain::of(Warp::calling(heap), in_use) };
    let mut pending = lanes;
    while pending != Lanes::NONE {
        let first = lanes.shuffle_wide(pop.frame as u64, pending.leader()) as *mut u8;
        let emptied = lanes.ballot(!chain.in_use) != Lanes::NONE;
        let Some(found) = (!emptied).then(|| chain.find(first)).flatten() else { bad_pop(first) };
        let group = lanes.ballot(pending.has_caller() && found.has_callers(pop.frame));
        if group.leader() != pending.leader() {
            bad_pop(first);
        }
        pop_group(&mut chain, lanes, group, &found, pop);
        lanes.sync();
        pending = pending.without(group);
    }
    chain.in_use
}

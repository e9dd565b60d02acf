//! A warp's part of the team memory, and the lock that its divergent groups take turns on.
//!
//! Shared memory starts out stale, so a chain counts only while its tag holds a cookie that names
//! this launch, block and warp. Any other tag means an empty stack.

use super::chain::{Chain, State};
use crate::gpu::{self, Lanes, TeamArea, TeamWord};
use crate::heap::Heap;

/// The root slot follows this, and takes the rest of the warp's part.
#[repr(C, align(16))]
struct Header {
    tag: TeamWord,
    state: State,
}

/// Set in the cookie while a group holds the lock.
const LOCKED: u64 = 1;

/// The calling warp.
#[derive(Clone, Copy)]
pub(super) struct Warp<'heap> {
    pub heap: &'heap Heap,
}

impl<'heap> Warp<'heap> {
    #[inline]
    pub fn calling(heap: &'heap Heap) -> Self {
        Self { heap }
    }

    /// The area is shared among the block's warps, rounded up to a power of two.
    #[inline]
    fn part_bytes(self) -> usize {
        let last_warp = gpu::warp_of(gpu::block_threads() - 1);
        TeamArea::Stack.bytes() >> (u32::BITS - last_warp.leading_zeros())
    }

    #[inline]
    fn header(self) -> *mut Header {
        let warp = gpu::warp_of(gpu::thread_index()) as usize;
        gpu::team_memory(TeamArea::Stack).wrapping_add(warp * self.part_bytes()).cast()
    }

    #[inline]
    fn tag(self) -> &'heap TeamWord {
        // SAFETY: the header is in the block's memory, and any bits are a valid word.
        unsafe { &(*self.header()).tag }
    }

    #[inline]
    pub fn state(self) -> *mut State {
        // SAFETY: only computes an address in the header.
        unsafe { &raw mut (*self.header()).state }
    }

    /// The memory of the root slot.
    #[inline]
    pub fn root(self) -> (*mut u8, usize) {
        (self.header().wrapping_add(1).cast(), self.part_bytes() - size_of::<Header>())
    }

    /// Even, never zero, and unlike the data that programs leave in shared memory.
    #[inline]
    pub fn cookie(self) -> u64 {
        let warp = u64::from(gpu::warp_of(gpu::thread_index()));
        (gpu::block_identity() ^ warp << 56 ^ 0x2d35_8dcc_aa6c_78a5) << 2 | 2
    }

    /// Locks the chain for `lanes`, which all call this. Their earlier accesses are then complete.
    #[inline]
    pub fn enter(self, lanes: Lanes) -> Entered<'heap> {
        let alone = lanes == Lanes::of_warp(gpu::thread_index(), gpu::block_threads());
        lanes.sync();
        let live = if alone {
            let live = self.tag().load() == self.cookie();
            lanes.sync();
            live
        } else {
            let live = lanes.caller_leads() && self.lock() == self.cookie();
            lanes.sync();
            lanes.ballot(live) != Lanes::NONE
        };
        // SAFETY: the lanes hold the lock, or are the whole warp, and `live` is what the tag said.
        Entered { chain: unsafe { Chain::of(self, live) }, lanes, alone }
    }

    /// Returns the tag that the last holder left.
    ///
    /// A holder never waits for another lane of its warp, so this cannot hang in lockstep.
    #[inline]
    fn lock(self) -> u64 {
        let locked = self.cookie() | LOCKED;
        loop {
            // The partner is the release in `Entered::leave`.
            match self.tag().swap_acquire(locked) {
                tag if tag == locked => gpu::pause(),
                tag => return tag,
            }
        }
    }
}

/// A chain that a group of lanes has locked. All of them may read it, and their leader changes it.
pub(super) struct Entered<'heap> {
    chain: Chain<'heap>,
    lanes: Lanes,
    alone: bool,
}

impl Entered<'_> {
    /// Unlocks. Every lane calls it, once the lanes other than the leader have finished reading.
    #[inline]
    pub fn leave(self) {
        if self.lanes.caller_leads() {
            let warp = self.chain.warp;
            let tag = if self.chain.is_live() { warp.cookie() } else { 0 };
            match self.alone {
                true => warp.tag().store(tag),
                // The partner is the swap in `Warp::lock`.
                false => warp.tag().store_release(tag),
            }
        }
        self.lanes.sync();
    }
}

impl<'heap> core::ops::Deref for Entered<'heap> {
    type Target = Chain<'heap>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.chain
    }
}

impl core::ops::DerefMut for Entered<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.chain
    }
}

//! A warp's part of the team memory, and the lock that its divergent groups take turns on.
//!
//! Shared memory starts out stale, so a chain counts only while its tag names this launch and block.
//! Any other tag means an empty stack.

use super::chain::{Chain, State};
use crate::gpu::{self, Axis, Lanes, TeamArea, TeamWord};
use crate::heap::Heap;

/// The root slot follows this, and takes the rest of the warp's part.
#[repr(C, align(16))]
pub(super) struct Header {
    pub state: State,
    tag: TeamWord,
}

/// Makes a tag or a cookie unlike the data that programs leave in memory.
const SALT: u64 = 0x2d35_8dcc_aa6c_78a5;

/// The calling warp.
#[derive(Clone, Copy)]
pub(super) struct Warp<'heap> {
    pub heap: &'heap Heap,
    /// The warp's part of the area.
    offset: u32,
    bytes: u32,
}

impl<'heap> Warp<'heap> {
    #[inline]
    pub fn calling(heap: &'heap Heap) -> Self {
        // The area is shared among the block's warps, rounded up to a power of two.
        let last_warp = gpu::warp_of(gpu::block_threads() - 1);
        let bytes = TeamArea::Stack.bytes() as u32 >> (u32::BITS - last_warp.leading_zeros());
        Self { heap, offset: gpu::warp_of(gpu::thread_index()) * bytes, bytes }
    }

    #[inline]
    pub fn header(self) -> *mut Header {
        gpu::team_memory(TeamArea::Stack).wrapping_add(self.offset as usize).cast()
    }

    #[inline]
    fn tag(self) -> &'heap TeamWord {
        // SAFETY: the header is in the block's memory, and any bits are a valid word.
        unsafe { &(*self.header()).tag }
    }

    /// The memory of the root slot.
    #[inline]
    pub fn root(self) -> (*mut u8, usize) {
        (self.header().wrapping_add(1).cast(), self.bytes as usize - size_of::<Header>())
    }

    /// Tells this warp from every other that is running. It is never zero.
    #[inline]
    pub fn cookie(self) -> u64 {
        (gpu::block_identity() ^ u64::from(self.offset) << 50 ^ SALT) << 1 | 1
    }

    /// The tag of a chain that is in use and not locked.
    #[inline]
    fn tag_in_use() -> u64 {
        // A block leaves this tag behind only if it breaks its contract, so the cheap part of its
        // identity will do.
        (gpu::launch_id() << 32 | u64::from(gpu::block_id(Axis::X))) ^ SALT
    }

    /// Whether the chain is in use, and no other group is in it.
    #[inline]
    pub fn rests_in_use(self) -> bool {
        self.tag().load() == Self::tag_in_use()
    }

    /// Locks the chain for `lanes`, which all call this. Their earlier accesses are then complete.
    #[inline(always)]
    pub fn enter(self, lanes: Lanes) -> Entered<'heap> {
        let whole_warp = lanes == Lanes::whole_warp();
        lanes.sync();
        let in_use = if whole_warp {
            self.rests_in_use()
        } else {
            let mut in_use = false;
            let tag = Self::tag_in_use();
            lanes.detour(lanes.caller_leads(), |_| in_use = self.lock(!tag) == tag);
            lanes.ballot(in_use) != Lanes::NONE
        };
        // SAFETY: the lanes hold the lock, or are the whole warp, and `in_use` is what the tag said.
        Entered { chain: unsafe { Chain::of(self, in_use) }, lanes, whole_warp }
    }

    /// Returns the tag that the last holder left.
    ///
    /// A holder never waits for another lane of its warp, so this cannot hang in lockstep.
    #[inline]
    fn lock(self, locked_tag: u64) -> u64 {
        loop {
            // The partner is the release in `Entered::leave`.
            match self.tag().swap_acquire(locked_tag) {
                tag if tag == locked_tag => gpu::pause(),
                tag => return tag,
            }
        }
    }
}

/// A chain that a group of lanes has locked. All of them may read it until their next `sync`, after
/// which their leader may change it.
pub(super) struct Entered<'heap> {
    pub chain: Chain<'heap>,
    lanes: Lanes,
    whole_warp: bool,
}

impl Entered<'_> {
    /// Unlocks. Every lane calls it, once the lanes other than the leader have finished reading.
    #[inline]
    pub fn leave(self) {
        if self.lanes.caller_leads() {
            let tag = if self.chain.in_use { Warp::tag_in_use() } else { 0 };
            match self.whole_warp {
                true => self.chain.warp.tag().store(tag),
                // The partner is the swap in `Warp::lock`.
                false => self.chain.warp.tag().store_release(tag),
            }
        }
        self.lanes.sync();
    }
}

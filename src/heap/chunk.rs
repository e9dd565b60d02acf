//! Allocating and freeing chunks, a group of lanes at a time.
//!
//! All lanes that call together go through the same votes, whatever their classes, and the groups'
//! leaders work side by side between the votes. No lane waits for another lane of its warp.

use super::bitmap::Attempt;
use super::class::Class;
use super::cursor::{Cursor, Ticket};
use super::room::Room;
use super::slab::{Lead, SlabState};
use super::source::Source;
use super::{EXHAUSTED_SEARCHES, Heap, bad_free};
use crate::gpu::{self, Lanes};
use core::ptr::{null_mut, without_provenance_mut};

/// Stands for a chunk when a try found the heap full. Null stands for one when it found less.
const FULL: *mut u8 = without_provenance_mut(1);

#[inline]
fn is_chunk(outcome: *mut u8) -> bool {
    outcome > FULL
}

/// Where a group's leader tries first. It is small, so that it stays in registers across calls.
#[derive(Clone, Copy)]
struct Aim {
    /// Or `LATE`, or `SCARCE`.
    slab: u32,
    /// The first of the chunks.
    first: u32,
}

impl Aim {
    /// The turn's opener has yet to name a slab.
    const LATE: u32 = u32::MAX;
    /// It found none.
    const SCARCE: u32 = u32::MAX - 1;

    #[inline]
    fn has_slab(self) -> bool {
        self.slab < Self::SCARCE
    }
}

/// What a group's leader holds. Unlike an `Option`, it is passed in registers.
#[derive(Clone, Copy)]
struct Turn {
    /// The index of the ticket's cursor, or `FOOTPRINT`'s.
    cursor: u32,
    ticket: Ticket,
}

impl Turn {
    /// For a group that follows a footprint, and so has no ticket.
    const FOOTPRINT: Self = Self { cursor: u32::MAX, ticket: Ticket(0) };
}

impl Heap {
    /// Allocates a chunk of `class`, or returns null.
    #[inline]
    pub(super) fn allocate_chunk(&self, class: Class) -> *mut u8 {
        let (lanes, warp) = (Lanes::active(), Lanes::whole_warp());
        let mut chunk = null_mut();
        if lanes == warp {
            chunk = self.try_together(warp, class);
            warp.detour(!is_chunk(chunk), |lacking| chunk = self.keep_trying(lacking, class));
        } else if lanes == Lanes::caller() {
            chunk = self.allocate_alone(class);
        } else {
            lanes.detour(true, |_| chunk = self.keep_trying(lanes, class));
        }
        chunk
    }

    #[inline(never)]
    fn allocate_alone(&self, class: Class) -> *mut u8 {
        self.allocate_alone_inline(class)
    }

    /// In this copy the votes fall away.
    #[inline(always)]
    pub(super) fn allocate_alone_inline(&self, class: Class) -> *mut u8 {
        let lane = Lanes::caller();
        let chunk = self.take_footprint(class).map_or(null_mut(), |(slab, first)| {
            self.try_at(lane, lane, class, Aim { slab, first }, Turn::FOOTPRINT)
        });
        if is_chunk(chunk) {
            chunk
        } else {
            self.persist(lane, |_| self.try_alone_by_ticket(class))
        }
    }

    /// Inlined in the loop of tries, this would spill many registers on every call.
    #[inline(never)]
    fn try_alone_by_ticket(&self, class: Class) -> *mut u8 {
        let lane = Lanes::caller();
        let (_, aim, turn) = self.aim_by_ticket(lane, lane, class);
        self.try_at(lane, lane, class, aim, turn)
    }

    #[inline(never)]
    fn keep_trying(&self, lanes: Lanes, class: Class) -> *mut u8 {
        self.persist(lanes, |lacking| self.try_together(lacking, class))
    }

    /// Has those of `lanes` that lack a chunk make `one_try` together, until the heap proves full.
    #[inline(always)]
    fn persist(&self, mut lanes: Lanes, one_try: impl Fn(Lanes) -> *mut u8) -> *mut u8 {
        let mut exhausted_searches = 0;
        loop {
            let chunk = one_try(lanes);
            // Draining any deeper in the calls would overrun the driver's default hardware stack.
            let full = chunk == FULL && !self.drain_cache();
            exhausted_searches = if full { exhausted_searches + 1 } else { 0 };
            let again = !is_chunk(chunk) && exhausted_searches < EXHAUSTED_SEARCHES;
            lanes = lanes.ballot(again);
            if !again {
                return if is_chunk(chunk) { chunk } else { null_mut() };
            }
            // Another thread may be in the middle of moving a slab.
            gpu::pause();
        }
    }

    /// One try for each of `lanes`.
    #[inline(always)]
    fn try_together(&self, lanes: Lanes, class: Class) -> *mut u8 {
        let peers = lanes.matching(class.index() as u64);
        let footprint =
            if peers == lanes && lanes.caller_leads() { self.take_footprint(class) } else { None };
        let (slab, first) = footprint.unwrap_or_default();
        let (group, aim, turn) = match lanes.ballot(footprint.is_some()) {
            Lanes::NONE => self.aim_by_ticket(lanes, peers, class),
            _ => (lanes, Aim { slab, first }, Turn::FOOTPRINT),
        };
        self.try_at(lanes, group, class, aim, turn)
    }

    /// The rest of that try, for groups whose leaders have their aims.
    #[inline(always)]
    fn try_at(
        &self,
        lanes: Lanes,
        group: Lanes,
        class: Class,
        mut aim: Aim,
        turn: Turn,
    ) -> *mut u8 {
        aim.first = aim.first.min(class.capacity().saturating_sub(group.count()));
        let mut attempt = Attempt { old: SlabState(0), claimed: false };
        let mut first = null_mut();
        if group.caller_leads() && aim.has_slab() {
            first = self.chunk_address(aim.slab, aim.first, class);
            attempt = self.attempt(aim.slab, aim.first, group.count());
        }
        let succeeded = attempt.claimed & (attempt.old.room(class) >= group.count());
        if gpu::as_divergent(lanes.ballot(group.caller_leads() & !succeeded) != Lanes::NONE) {
            let chunk = self.recover(lanes, group, class, aim, attempt, turn);
            lanes.sync();
            return chunk;
        }
        let first = lanes.shuffle_wide(first as u64, group.leader()) as *mut u8;
        first.wrapping_add((group.rank() * class.bytes()) as usize)
    }

    #[inline]
    fn chunk_address(&self, slab: u32, chunk: u32, class: Class) -> *mut u8 {
        self.source.address(slab).wrapping_add((chunk * class.bytes()) as usize)
    }

    #[inline]
    fn cursor(&self, class: Class, index: u32) -> &Cursor {
        &self.tables().cursors[class.index()][index as usize % Cursor::PER_CLASS]
    }

    /// Whether the cursor that a group of `lanes` would use here still sends groups to `slab`.
    #[inline]
    pub(super) fn is_being_filled(&self, slab: u32, class: Class, lanes: u32) -> bool {
        self.cursor(class, Cursor::index_for(lanes, class.bytes())).newest().slab() == Some(slab)
    }

    /// Splits `lanes` into groups that share a class and a turn. Returns the caller's group, and to
    /// its leader the rest.
    #[inline(always)]
    fn aim_by_ticket(&self, lanes: Lanes, peers: Lanes, class: Class) -> (Lanes, Aim, Turn) {
        let step = class.ticket_step();
        // Preemption could move the warp between two lanes' readings of its multiprocessor.
        let index = lanes.shuffle(Cursor::index_for(peers.count(), class.bytes()), peers.leader());
        let cursor = self.cursor(class, index);

        let mut entry = cursor.newest();
        let first = if peers.caller_leads() { cursor.take(peers.count() * step).0 } else { 0 };
        let first = lanes.shuffle_wide(first, peers.leader());
        let ticket = Ticket(first.wrapping_add((peers.rank() * step).into()));

        let mut group = peers;
        let lacks_slab =
            ticket.opens(step) | peers.caller_leads() & (entry.turns_behind(ticket) != 0);
        if gpu::as_divergent(lanes.ballot(lacks_slab) != Lanes::NONE) {
            group = peers.segment(lanes.ballot(ticket.opens(step)));
            // Another warp may be waiting for this one's openers, so they finish before any lane waits.
            lanes.detour(ticket.opens(step), |_| {
                entry = self.open_turn(cursor, entry, ticket, class)
            });
            if lacks_slab && !ticket.opens(step) {
                entry = cursor.wait_for(ticket);
            }
            lanes.sync();
        }
        let slab = match entry.turns_behind(ticket) {
            ..=0 => entry.slab().unwrap_or(Aim::SCARCE),
            _ => Aim::LATE,
        };
        (group, Aim { slab, first: ticket.chunk(class.capacity()) }, Turn { cursor: index, ticket })
    }

    /// Ends a try in which some leader's `attempt` did not simply succeed.
    #[inline(never)]
    fn recover(
        &self,
        lanes: Lanes,
        group: Lanes,
        class: Class,
        aim: Aim,
        attempt: Attempt,
        turn: Turn,
    ) -> *mut u8 {
        let mut room = Room::RETRY;
        lanes.detour(group.caller_leads(), |_| {
            let lead =
                if turn.cursor == Turn::FOOTPRINT.cursor { Lead::Footprint } else { Lead::Cursor };
            if aim.has_slab() {
                room = self.salvage(aim.slab, aim.first, group.count(), attempt, class, lead);
            }
            if !room.has_chunks() && lead == Lead::Cursor {
                let (cursor, scarce) = (self.cursor(class, turn.cursor), aim.slab == Aim::SCARCE);
                room = self.leave_turn(cursor, turn.ticket, class, group.count(), scarce);
            }
        });
        let room = Room(lanes.shuffle_wide(room.0, group.leader()));
        let mut chunk = room.first_claimed().map_or(u32::MAX, |first| first + group.rank());
        if lanes.ballot(room.unclaimed() != 0) != Lanes::NONE {
            chunk = chunk.min(self.claim_together(lanes, group, room, class));
        }
        match chunk {
            // `FULL` or null. LLVM 22 crashes inferring the address space of a choice between the two.
            u32::MAX => without_provenance_mut((room == Room::EXHAUSTED).into()),
            chunk => self.chunk_address(room.slab(), chunk, class),
        }
    }

    /// Frees `chunk` of `slab`, which the caller calls `pointer`.
    #[inline]
    pub(super) fn free_chunk(&self, pointer: *mut u8, class: Class, slab: u32, chunk: u32) {
        let (lanes, warp) = (Lanes::active(), Lanes::whole_warp());
        if lanes == warp {
            self.free_together(warp, pointer, class, slab, chunk);
        } else if lanes == Lanes::caller() {
            self.free_alone(pointer, class, slab, chunk);
        } else {
            self.free_part_of_warp(lanes, pointer, class, slab, chunk);
        }
    }

    #[inline(never)]
    pub(super) fn free_alone(&self, pointer: *mut u8, class: Class, slab: u32, chunk: u32) {
        self.free_together(Lanes::caller(), pointer, class, slab, chunk);
    }

    #[inline(never)]
    fn free_part_of_warp(
        &self,
        lanes: Lanes,
        pointer: *mut u8,
        class: Class,
        slab: u32,
        chunk: u32,
    ) {
        self.free_together(lanes, pointer, class, slab, chunk);
    }

    #[inline(always)]
    fn free_together(&self, lanes: Lanes, pointer: *mut u8, class: Class, slab: u32, chunk: u32) {
        // Lanes whose chunks lie in one word, spaced as the lanes are, have a mask that is a
        // rotation of their lane mask. That is how chunks are handed out, so it is the usual case.
        let (word, rotation) = (chunk / 64, chunk.wrapping_sub(gpu::lane()) % 64);
        let group = lanes.matching(u64::from(slab) << 32 | u64::from(word << 6 | rotation));
        lanes.sync();
        let mut left = None;
        if group.caller_leads() {
            let bits = group.0.rotate_left(rotation);
            // Releases the group's use of the chunks; the partners are the claims in `bitmap`.
            let live = self.bitmap_word(slab, word).fetch_and_release(!bits);
            let old = self.state_word(slab).fetch_sub(group.count().into());
            if lanes.caller_leads() {
                self.leave_footprint(class, slab, chunk);
            }
            if live & bits != bits {
                bad_free(pointer);
            }
            left = Some(SlabState(old.wrapping_sub(group.count().into())));
        }
        let unsettled = left.filter(|state| state.is_unsettled());
        lanes.detour(unsettled.is_some(), |_| {
            unsettled.into_iter().for_each(|state| self.settle_inline(slab, state))
        });
    }
}

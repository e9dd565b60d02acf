//! Allocating and freeing chunks, a group of lanes at a time.
//!
//! All lanes that call together go through the same votes, whatever their classes, and the groups'
//! leaders work side by side between the votes. No lane waits for another lane of its warp.

use super::class::Class;
use super::cursor::{Cursor, Ticket};
use super::room::Room;
use super::slab::{Lead, SlabState};
use super::source::Source;
use super::{EXHAUSTED_SEARCHES, Heap, bad_free};
use crate::gpu::{self, Lanes};
use core::ptr::null_mut;

impl Heap {
    /// Allocates a chunk of `class`, or returns null.
    #[inline]
    pub(super) fn allocate_chunk(&self, class: Class) -> *mut u8 {
        let lanes = Lanes::active();
        let mut chunk = null_mut();
        if lanes == Lanes::whole_warp() {
            (chunk, _) = self.try_together(Lanes::whole_warp(), class);
        } else if lanes == Lanes::caller() {
            chunk = self.try_alone(class);
        }
        if chunk.is_null() {
            chunk = self.keep_trying(class);
        }
        // Lanes that left apart would run the caller's code apart.
        if lanes == Lanes::whole_warp() {
            Lanes::whole_warp().sync();
        }
        chunk
    }

    /// In this copy the votes fall away.
    #[inline(never)]
    fn try_alone(&self, class: Class) -> *mut u8 {
        self.try_together(Lanes::caller(), class).0
    }

    #[inline(never)]
    fn keep_trying(&self, class: Class) -> *mut u8 {
        let mut lanes = Lanes::active();
        let mut exhausted_searches = 0;
        loop {
            let (chunk, exhausted) = self.try_together(lanes, class);
            exhausted_searches = if exhausted { exhausted_searches + 1 } else { 0 };
            let again = chunk.is_null() && exhausted_searches < EXHAUSTED_SEARCHES;
            lanes = lanes.ballot(again);
            if !again {
                return chunk;
            }
            // Another thread may be in the middle of moving a slab.
            gpu::pause();
        }
    }

    /// One try for each of `lanes`. It gives a chunk or null, and whether the heap seemed full.
    #[inline(always)]
    fn try_together(&self, lanes: Lanes, class: Class) -> (*mut u8, bool) {
        let peers = lanes.matching(class.index() as u64);
        let footprint =
            if peers == lanes && lanes.caller_leads() { self.take_footprint(class) } else { None };
        let (group, room) = if lanes.ballot(footprint.is_some()) == Lanes::NONE {
            self.reserve_by_ticket(lanes, peers, class)
        } else {
            let reserve =
                |(slab, guess)| self.reserve_at(slab, guess, class, lanes.count(), Lead::Other);
            (lanes, footprint.map_or(Room::RETRY, reserve))
        };
        let room = Room(lanes.shuffle_wide(room.0, group.leader()));
        let mut chunk = room.first_claimed().map_or(u32::MAX, |first| first + group.rank());
        if lanes.ballot(room.unclaimed() != 0) != Lanes::NONE {
            chunk = chunk.min(self.claim_together(lanes, group, room, class));
        }
        let address =
            || self.source.address(room.slab()).wrapping_add((chunk * class.bytes()) as usize);
        (if chunk == u32::MAX { null_mut() } else { address() }, room == Room::EXHAUSTED)
    }

    /// Splits `lanes` into groups that share a class and a turn. Returns the caller's group, and to
    /// its leader the room that it got.
    #[inline(always)]
    fn reserve_by_ticket(&self, lanes: Lanes, peers: Lanes, class: Class) -> (Lanes, Room) {
        let step = class.ticket_step();
        let cursor_index = Cursor::index_for(peers.count() * class.bytes());
        // Preemption could move the warp between two lanes' readings of its multiprocessor.
        let cursor_index = lanes.shuffle(cursor_index as u32, peers.leader()) as usize;
        let cursor = &self.tables().cursors[class.index()][cursor_index % Cursor::PER_CLASS];

        let mut entry = cursor.newest();
        let first = if peers.caller_leads() { cursor.take(peers.count() * step).0 } else { 0 };
        let first = lanes.shuffle_wide(first, peers.leader());
        let ticket = Ticket(first.wrapping_add((peers.rank() * step).into()));

        let openers = lanes.ballot(ticket.opens(step));
        let mut group = peers;
        if openers != Lanes::NONE {
            group = peers.segment(openers);
            if ticket.opens(step) {
                entry = self.open_turn(cursor, entry, ticket, class);
            }
            // Another warp may be waiting for this one's openers, so they finish before any lane waits.
            lanes.sync();
        }
        let mut room = Room::RETRY;
        if group.caller_leads() {
            room = self.join_turn(cursor, entry, ticket, class, group.count());
        }
        (group, room)
    }

    /// Frees `chunk` of `slab`, which the caller calls `pointer`.
    #[inline]
    pub(super) fn free_chunk(&self, pointer: *mut u8, class: Class, slab: u32, chunk: u32) {
        match Lanes::active() {
            lanes if lanes == Lanes::whole_warp() => {
                self.free_together(Lanes::whole_warp(), pointer, class, slab, chunk)
            }
            lanes => self.free_together(lanes, pointer, class, slab, chunk),
        }
    }

    #[inline(always)]
    fn free_together(&self, lanes: Lanes, pointer: *mut u8, class: Class, slab: u32, chunk: u32) {
        // Lanes whose chunks lie in one word, spaced as the lanes are, have a mask that is a
        // rotation of their lane mask. That is how chunks are handed out, so it is the usual case.
        let (word, rotation) = (chunk / 64, chunk.wrapping_sub(gpu::lane()) % 64);
        let group = lanes.matching(u64::from(slab) << 32 | u64::from(word << 6 | rotation));
        lanes.sync();
        if group.caller_leads() {
            let bits = group.0.rotate_left(rotation);
            // Releases the group's use of the chunks; the partners are the claims in `bitmap`.
            let live = self.bitmap_word(slab, word).fetch_and_release(!bits);
            let old = self.state_word(slab).fetch_sub(group.count().into());
            if live & bits != bits {
                bad_free(pointer);
            }
            let state = SlabState(old.wrapping_sub(group.count().into()));
            if lanes.caller_leads() && state.count() != 0 {
                self.leave_footprint(class, slab, chunk);
            }
            self.released(slab, state);
        }
    }
}

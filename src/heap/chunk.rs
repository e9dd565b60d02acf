//! Allocating and freeing chunks, a group of lanes at a time.
//!
//! All lanes that call together go through the same votes, whatever their classes, and the groups'
//! leaders work side by side between the votes. No lane waits for another lane of its warp.

use super::class::Class;
use super::cursor::{Cursor, Ticket};
use super::metadata::BITMAP_WORDS;
use super::room::Room;
use super::slab::SlabState;
use super::source::Source;
use super::{EXHAUSTED_SEARCHES, Heap, bad_free};
use crate::gpu::{self, DeviceWord, Lanes, low_bits};
use core::ptr::null_mut;

/// `bits` without its `count` lowest set bits.
#[inline]
fn drop_lowest(mut bits: u64, mut count: u32) -> u64 {
    // Set bits come in stretches, most often in one.
    while count != 0 && bits != 0 {
        let start = bits.trailing_zeros();
        let stretch = (bits >> start).trailing_ones().min(count);
        bits &= !low_bits(start + stretch);
        count -= stretch;
    }
    bits
}

impl Heap {
    #[inline]
    pub(super) fn bitmap_word(&self, slab: u32, word: u32) -> &DeviceWord {
        &self.shelf(slab / 64).bitmaps[slab as usize % 64][word as usize % BITMAP_WORDS]
    }

    /// Allocates a chunk of `class`, or returns null.
    #[inline]
    pub(super) fn allocate_chunk(&self, class: Class) -> *mut u8 {
        let lanes = Lanes::active();
        let mut chunk = null_mut();
        if lanes == Lanes::whole_warp() {
            (chunk, _) = self.try_together(Lanes::whole_warp(), class);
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
        let (group, ticket, room) = self.reserve_together(lanes, class);
        let chunk =
            self.claim_together(lanes, group, room, ticket, class).map_or(null_mut(), |index| {
                self.source.address(room.slab()).wrapping_add((index * class.bytes()) as usize)
            });
        (chunk, room.0 == Room::EXHAUSTED.0)
    }

    /// Splits `lanes` into groups that share a class and a turn, and reserves for each.
    #[inline(always)]
    fn reserve_together(&self, lanes: Lanes, class: Class) -> (Lanes, Ticket, Room) {
        let peers = lanes.matching(class.index() as u64);
        let step = class.ticket_step();
        let cursor_index = Cursor::index_for(peers.count() * class.bytes());
        // Preemption could move the warp between two lanes' readings of its multiprocessor.
        let cursor_index = lanes.shuffle(cursor_index as u32, peers.leader()) as usize;
        let cursor = &self.tables().cursors[class.index()][cursor_index % Cursor::PER_CLASS];

        let newest = cursor.newest();
        let first = if peers.caller_leads() { cursor.take(peers.count() * step).0 } else { 0 };
        let first = lanes.shuffle_wide(first, peers.leader());
        let ticket = Ticket(first.wrapping_add((peers.rank() * step).into()));

        let openers = lanes.ballot(ticket.opens(step));
        let group = peers.segment(openers);
        let mut room = Room::RETRY;
        if openers != Lanes::NONE {
            if ticket.opens(step) {
                room = self.open_turn(cursor, newest, ticket, class, group.count());
            }
            // Another warp may be waiting for this one's openers, so they finish before any lane waits.
            lanes.sync();
        }
        if group.caller_leads() && !ticket.opens(step) {
            room = self.join_turn(cursor, newest, ticket, class, group.count());
        }
        (group, ticket, Room(lanes.shuffle(room.0, group.leader())))
    }

    /// Turns each group's reservation into chunks, and returns the caller's if it gets one.
    ///
    /// A reservation guarantees that enough bits are clear, or about to be.
    #[inline(always)]
    fn claim_together(
        &self,
        lanes: Lanes,
        group: Lanes,
        room: Room,
        ticket: Ticket,
        class: Class,
    ) -> Option<u32> {
        let capacity = class.capacity();
        let guess = ticket.chunk(capacity);
        // The leader's view: the word to try, and the bits of it that are not worth trying.
        let (mut word, mut taken) = (guess / 64, low_bits(guess % 64));
        let mut served = 0;
        let mut mine = None;
        loop {
            let mut won = 0;
            if group.caller_leads() && served < room.chunks() {
                let mut clear = !taken & low_bits(capacity - 64 * word);
                if clear == 0 {
                    word = if 64 * (word + 1) < capacity { word + 1 } else { 0 };
                    clear = low_bits(capacity - 64 * word);
                    taken = 0;
                }
                let wanted = clear & !drop_lowest(clear, room.chunks() - served);
                let old = self.bitmap_word(room.slab(), word).fetch_or(wanted);
                won = wanted & !old;
                taken |= old | wanted;
            }
            let won = lanes.shuffle_wide(won, group.leader());
            let won_word = lanes.shuffle(word, group.leader());
            let position = group.rank().wrapping_sub(served);
            if position < won.count_ones() {
                mine = Some(64 * won_word + drop_lowest(won, position).trailing_zeros());
            }
            served += won.count_ones();
            if lanes.ballot(served < room.chunks()) == Lanes::NONE {
                return mine;
            }
        }
    }

    /// Frees chunk `index` of `slab`, which the caller calls `pointer`.
    #[inline]
    pub(super) fn free_chunk(&self, pointer: *mut u8, slab: u32, index: u32) {
        match Lanes::active() {
            lanes if lanes == Lanes::whole_warp() => {
                self.free_together(Lanes::whole_warp(), pointer, slab, index)
            }
            lanes => self.free_together(lanes, pointer, slab, index),
        }
    }

    #[inline(always)]
    fn free_together(&self, lanes: Lanes, pointer: *mut u8, slab: u32, index: u32) {
        // Lanes whose chunks lie in one word, spaced as the lanes are, have a mask that is a
        // rotation of their lane mask. That is how chunks are handed out, so it is the usual case.
        let (word, rotation) = (index / 64, index.wrapping_sub(gpu::lane()) % 64);
        let group = lanes.matching(u64::from(slab) << 32 | u64::from(word << 6 | rotation));
        lanes.sync();
        if group.caller_leads() {
            let bits = group.0.rotate_left(rotation);
            // Releases the group's use of the chunks; the partner is the claim in `claim_together`.
            let live = self.bitmap_word(slab, word).fetch_and_release(!bits);
            let state = self.state_word(slab).fetch_sub(group.count().into());
            if live & bits != bits {
                bad_free(pointer);
            }
            self.released(slab, SlabState(state.wrapping_sub(group.count().into())));
        }
    }
}

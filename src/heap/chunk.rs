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
fn drop_lowest(mut bits: u64, count: u32) -> u64 {
    let run = low_bits(count).wrapping_shl(bits.trailing_zeros());
    if bits & run == run {
        return bits & !run;
    }
    for _ in 0..count {
        bits &= bits.wrapping_sub(1);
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
        let everyone = Lanes::active();
        let mut lanes = everyone;
        let mut chunk = null_mut();
        let (mut refused, mut exhausted_searches) = (false, 0);
        loop {
            let (group, ticket, room) = self.reserve_together(lanes, class);
            if let Some(index) = self.claim_together(lanes, group, room, ticket, class) {
                let offset = index * class.bytes();
                chunk = self.source.address(room.slab()).wrapping_add(offset as usize);
            }
            exhausted_searches =
                if room.0 == Room::EXHAUSTED.0 { exhausted_searches + 1 } else { 0 };
            let again = chunk.is_null() && exhausted_searches < EXHAUSTED_SEARCHES;
            lanes = lanes.ballot(again);
            if !again {
                // Lanes that left apart would run the caller's code apart.
                everyone.sync();
                return chunk;
            }
            // A second refusal means that another thread is in the middle of moving a slab.
            if core::mem::replace(&mut refused, room.chunks() == 0) {
                gpu::pause();
            }
        }
    }

    /// Splits `lanes` into groups that share a class and a turn, and reserves for each.
    #[inline]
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
    #[inline]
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
        let lanes = Lanes::active();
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
        lanes.sync();
    }
}

//! Finding a slab with room, and reserving there. A group's leader does this for the group.

use super::Heap;
use super::class::Class;
use super::cursor::{Cursor, Entry, Ticket};
use super::dice::Dice;
use super::slab::Lead;

/// The slabs over which one opener's search for a free slab is spread.
const SPREAD_PER_OPENER: u32 = 1024;
/// The listed slabs that one search looks at.
const PARTIAL_PICKS: u32 = 3;

/// What a group got in a slab, packed for a shuffle. The slab is the high half. The low half is the
/// number of chunks reserved, or else `CLAIMED` and the first of the group's consecutive chunks.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Room(pub u64);

impl Room {
    /// Nothing now, but another try may succeed.
    pub const RETRY: Self = Self(0);
    /// The heap showed no room anywhere.
    pub const EXHAUSTED: Self = Self::reserved(u32::MAX, 0);
    const CLAIMED: u32 = 1 << 31;

    #[inline]
    pub const fn reserved(slab: u32, chunks: u32) -> Self {
        Self((slab as u64) << 32 | chunks as u64)
    }

    #[inline]
    pub fn claimed(slab: u32, first: u32) -> Self {
        Self::reserved(slab, Self::CLAIMED | first)
    }

    #[inline]
    pub fn slab(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn has_chunks(self) -> bool {
        self.0 as u32 != 0
    }

    #[inline]
    pub fn first_claimed(self) -> Option<u32> {
        (self.0 as u32).checked_sub(Self::CLAIMED)
    }

    /// The chunks that are reserved, and have yet to be found in the bitmap.
    #[inline]
    pub fn unclaimed(self) -> u32 {
        if self.first_claimed().is_some() { 0 } else { self.0 as u32 }
    }
}

impl Heap {
    /// Finds and publishes the slab for the turn that `ticket` opens. The caller then joins the turn,
    /// so a slab that gets its class here never stays without a reference.
    #[inline(always)]
    pub(super) fn open_turn(
        &self,
        cursor: &Cursor,
        newest: Entry,
        ticket: Ticket,
        class: Class,
    ) -> Entry {
        let salt = ticket.turn() as u32;
        // Turns without a slab yet show how many other openers are searching.
        let openers = newest.turns_behind(ticket).clamp(1, 64) as u32;
        // A nearly full slab would turn most of the turn's tickets away.
        let least = class.capacity().div_ceil(4);
        let slab = self.find_partial(class, least, salt).or_else(|| {
            let search = || self.take_any_slab(salt, SPREAD_PER_OPENER * openers);
            let slab = self.take_at_frontier(salt).or_else(search)?;
            self.assign(slab, class);
            Some(slab)
        });
        cursor.publish(ticket, slab)
    }

    /// Looks elsewhere after a turn gave nothing. `scarce` says that its opener found no slab.
    #[inline]
    pub(super) fn leave_turn(
        &self,
        cursor: &Cursor,
        ticket: Ticket,
        class: Class,
        wanted: u32,
        scarce: bool,
    ) -> Room {
        cursor.end_turn(ticket);
        let least = if scarce { 1 } else { class.capacity() - class.probing_limit() + 1 };
        let mut slab = self.find_partial(class, least, ticket.0 as u32);
        if slab.is_none() {
            if !scarce || !self.partial_slabs(class).seems_empty() || self.may_find_slab() {
                return Room::RETRY;
            }
            // The slab that a cursor is filling is in no set until a chunk of it is freed.
            let cursors = self.tables().cursors[class.index()].iter();
            let mut filling = cursors.filter_map(|cursor| cursor.newest().slab());
            slab = filling.find(|&slab| self.state(slab).room(class) != 0);
        }
        let Some(slab) = slab else { return Room::EXHAUSTED };
        Room::reserved(slab, self.keep(slab, class, self.refer(slab, wanted), wanted, Lead::Search))
    }

    /// A listed slab that has at least `least` free chunks.
    #[inline]
    fn find_partial(&self, class: Class, least: u32, salt: u32) -> Option<u32> {
        if self.partial_slabs(class).seems_empty() {
            return None;
        }
        self.search_partial(class, least, salt)
    }

    #[inline(never)]
    fn search_partial(&self, class: Class, least: u32, salt: u32) -> Option<u32> {
        let mut dice = Dice::new(salt);
        for _ in 0..PARTIAL_PICKS {
            let (shelf, members) = self.partial_slabs(class).pick(&mut dice, u32::MAX / 2)?;
            let slab = 64 * shelf + dice.set_bit(members, 64);
            match self.state(slab).room(class) {
                0 => self.unlist(slab, class),
                room if room >= least => return Some(slab),
                _ => {}
            }
        }
        None
    }
}

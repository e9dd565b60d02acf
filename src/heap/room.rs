//! Finding a slab with room, and reserving there. A group's leader does this for the group.

use super::Heap;
use super::class::Class;
use super::cursor::{Cursor, Entry, Ticket};
use super::dice::Dice;

/// The slabs over which one opener's search for a free slab is spread.
const SPREAD_PER_OPENER: u32 = 1024;
/// The listed slabs that one search looks at.
const PARTIAL_PICKS: u32 = 3;

/// Chunks reserved in a slab, packed so that one shuffle carries them: the slab above the count.
#[derive(Clone, Copy)]
pub struct Room(pub u32);

impl Room {
    /// Nothing now, but another try may succeed.
    pub const RETRY: Self = Self(0);
    /// The heap showed no room anywhere.
    pub const EXHAUSTED: Self = Self(1 << 8);

    #[inline]
    fn new(slab: u32, chunks: u32) -> Option<Self> {
        (chunks != 0).then_some(Self(slab << 8 | chunks))
    }

    #[inline]
    pub fn slab(self) -> u32 {
        self.0 >> 8
    }

    #[inline]
    pub fn chunks(self) -> u32 {
        self.0 & 0xff
    }
}

impl Heap {
    /// Finds and publishes the slab for the turn that `ticket` opens.
    #[inline(never)]
    pub(super) fn open_turn(
        &self,
        cursor: &Cursor,
        newest: Entry,
        ticket: Ticket,
        class: Class,
        wanted: u32,
    ) -> Room {
        let salt = ticket.turn() as u32;
        // Turns without a slab yet show how many other openers are searching.
        let spread = SPREAD_PER_OPENER * newest.turns_behind(ticket).clamp(1, 64) as u32;
        // A nearly full slab would turn most of the turn's tickets away.
        let least = class.capacity().div_ceil(4);
        // Under churn the last turn's slab has emptied again. In a burst, its turn is still filling it.
        let previous = newest.slab().filter(|&slab| {
            let state = self.state(slab);
            newest.turns_behind(ticket) == 1 && state.listed() && state.room(class) >= least
        });
        let room = previous
            .and_then(|slab| Room::new(slab, self.reserve(slab, class, wanted)))
            .or_else(|| self.reserve_in_partial(class, wanted, least, salt))
            .or_else(|| {
                let slab = self.take_any_slab(salt, spread)?;
                Room::new(slab, self.open(slab, class, wanted))
            });
        cursor.publish(ticket, room.map(Room::slab));
        room.unwrap_or_else(|| self.leave_turn(cursor, ticket, class, wanted, true))
    }

    /// Reserves in the slab that another group opens for `ticket`'s turn.
    #[inline]
    pub(super) fn join_turn(
        &self,
        cursor: &Cursor,
        newest: Entry,
        ticket: Ticket,
        class: Class,
        wanted: u32,
    ) -> Room {
        let entry =
            if newest.turns_behind(ticket) == 0 { Some(newest) } else { cursor.wait_for(ticket) };
        let slab = entry.map(Entry::slab);
        let room =
            slab.flatten().and_then(|slab| Room::new(slab, self.reserve(slab, class, wanted)));
        room.unwrap_or_else(|| self.leave_turn(cursor, ticket, class, wanted, slab == Some(None)))
    }

    /// Looks elsewhere after a turn gave nothing. `scarce` says that its opener found no slab.
    #[inline(never)]
    fn leave_turn(
        &self,
        cursor: &Cursor,
        ticket: Ticket,
        class: Class,
        wanted: u32,
        scarce: bool,
    ) -> Room {
        cursor.end_turn(ticket);
        if let Some(room) = self.reserve_in_partial(class, wanted, 1, ticket.0 as u32) {
            return room;
        }
        if !scarce
            || !self.partial_slabs(class).seems_empty()
            || self.may_supply(1)
            || self.drain_cache()
        {
            return Room::RETRY;
        }
        // The slab that a cursor is filling is in no set until a chunk of it is freed.
        let mut filling =
            self.tables().cursors[class.index()].iter().filter_map(|cursor| cursor.newest().slab());
        let slab = filling.find(|&slab| self.state(slab).room(class) != 0);
        slab.map_or(Room::EXHAUSTED, |slab| {
            Room::new(slab, self.reserve(slab, class, wanted)).unwrap_or(Room::RETRY)
        })
    }

    /// Reserves in a listed slab that has at least `least` free chunks.
    #[inline(never)]
    fn reserve_in_partial(&self, class: Class, wanted: u32, least: u32, salt: u32) -> Option<Room> {
        let mut dice = Dice::new(salt);
        for _ in 0..PARTIAL_PICKS {
            let (shelf, members) = self.partial_slabs(class).pick(&mut dice, self.slabs())?;
            let slab = 64 * shelf + dice.set_bit(members, 64);
            let room = self.state(slab).room(class);
            if room == 0 {
                self.unlist(slab, class);
            } else if room >= least {
                if let Some(room) = Room::new(slab, self.reserve(slab, class, wanted.min(room))) {
                    return Some(room);
                }
            }
        }
        None
    }
}

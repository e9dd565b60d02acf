//! Per-class hints that send each allocation to a slab, and to a place in it.
//!
//! A cursor deals tickets, one for each chunk wanted, and a slab's worth of tickets is a *turn*. The
//! holder of a turn's first ticket finds a slab and publishes it for the other holders. So a burst
//! opens many slabs at once, and no more than it can fill. All of this is advice: only reserving
//! and claiming decide who owns a chunk.

use super::metadata::Spaced;
use crate::gpu::{self, DeviceWord};

/// A ticket is a turn number with this many bits of fraction; a published entry is a turn number
/// plus one above this many bits of slab.
const LOW_BITS: u32 = 24;
const LOW_MASK: u64 = (1 << LOW_BITS) - 1;
/// Published when the opener found no slab.
const NO_SLAB: u64 = LOW_MASK;
/// Turns whose slabs can be looked up; more than can be in progress on one cursor.
const REMEMBERED: usize = 128;
/// How often a ticket's holder looks for its turn's slab. An opener needs about ten looks, but
/// hundreds in a heap that is nearly full. A holder that gives up leaves room that nobody will find.
const PATIENCE: u32 = 1 << 16;

#[repr(C, align(128))]
pub struct Cursor {
    next_ticket: DeviceWord,
    newest: DeviceWord,
    /// Waiting warps poll these, so they keep off the line that every allocation must get through.
    recent: Spaced<[DeviceWord; REMEMBERED]>,
}

/// A claim on one place in one turn.
#[derive(Clone, Copy)]
pub struct Ticket(pub u64);

impl Ticket {
    /// The distance between tickets, such that a turn has at most `capacity` of them.
    #[inline]
    pub const fn step(capacity: u32) -> u32 {
        (1u32 << LOW_BITS).div_ceil(capacity)
    }

    #[inline]
    pub fn turn(self) -> u64 {
        self.0 >> LOW_BITS
    }

    /// Whether this is the first ticket of its turn.
    #[inline]
    pub fn opens(self, step: u32) -> bool {
        self.0 & LOW_MASK < step.into()
    }

    /// The chunk that is likely to be free for this ticket.
    #[inline]
    pub fn chunk(self, capacity: u32) -> u32 {
        (((self.0 & LOW_MASK) * u64::from(capacity)) >> LOW_BITS) as u32
    }
}

/// A turn's slab, as its opener published it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Entry(u64);

impl Entry {
    #[inline]
    pub fn slab(self) -> Option<u32> {
        (self.0 != 0 && self.0 & LOW_MASK != NO_SLAB).then_some((self.0 & LOW_MASK) as u32)
    }

    /// How many turns `ticket` is past this entry's; negative if it is before.
    #[inline]
    pub fn turns_behind(self, ticket: Ticket) -> i64 {
        (ticket.turn() + 1) as i64 - (self.0 >> LOW_BITS) as i64
    }
}

impl Cursor {
    pub const PER_CLASS: usize = 128;

    /// Which of a class's cursors serves a group of `lanes` that want `bytes` each.
    ///
    /// Each cursor in use holds a partly filled slab, so small groups share a few.
    #[inline]
    pub fn index_for(lanes: u32, bytes: u32) -> u32 {
        let cursors = match lanes * bytes {
            2048.. => Self::PER_CLASS as u32,
            _ if lanes >= 32 => 64,
            _ => 16,
        };
        gpu::multiprocessor() & (cursors - 1)
    }

    /// Takes the tickets in a span of `distance`, and returns the first.
    #[inline]
    pub fn take(&self, distance: u32) -> Ticket {
        Ticket(self.next_ticket.fetch_add(distance.into()))
    }

    /// The entry of the latest turn that has one.
    #[inline]
    pub fn newest(&self) -> Entry {
        Entry(self.newest.load())
    }

    #[inline]
    fn remembered(&self, ticket: Ticket) -> &DeviceWord {
        &self.recent.0[ticket.turn() as u32 as usize % REMEMBERED]
    }

    /// Names the slab for the turn that `ticket` opens.
    #[inline]
    pub fn publish(&self, ticket: Ticket, slab: Option<u32>) -> Entry {
        let entry = (ticket.turn() + 1) << LOW_BITS | slab.map_or(NO_SLAB, u64::from);
        self.remembered(ticket).raise(entry);
        self.newest.raise(entry);
        Entry(entry)
    }

    /// Waits for the slab of `ticket`'s turn, or of a later turn that displaced it.
    ///
    /// The wait is bounded, because the opener may be a lane of this warp that cannot run meanwhile.
    /// After it, the entry is of an earlier turn.
    #[inline(never)]
    pub fn wait_for(&self, ticket: Ticket) -> Entry {
        let mut looks = 0;
        loop {
            let entry = Entry(self.remembered(ticket).load());
            looks += 1;
            if entry.turns_behind(ticket) <= 0 || looks == PATIENCE {
                return entry;
            }
            gpu::pause();
        }
    }

    /// Discards the rest of a turn whose slab has no room.
    #[inline]
    pub fn end_turn(&self, ticket: Ticket) {
        self.next_ticket.raise((ticket.turn() + 1) << LOW_BITS);
    }
}

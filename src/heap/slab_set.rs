//! A concurrent set of slabs: a bitmap under two levels of summary.
//!
//! The shelves' bits are the truth. A summary bit says that the word below it has a member. It can
//! be wrong while another thread is in the middle of an update, so a search that finds nothing
//! proves nothing.

use super::Heap;
use super::class::Class;
use super::dice::Dice;
use super::source::Source;
use crate::gpu::{DeviceWord, low_bits};

const SHELF: u32 = 0;
const MIDDLE: u32 = 1;
const TOP: u32 = 2;

/// One of a heap's sets.
#[derive(Clone, Copy)]
pub struct SlabSet<'a> {
    heap: &'a Heap,
    index: usize,
}

impl Heap {
    /// The slabs that belong to nobody.
    #[inline]
    pub(super) fn free_slabs(&self) -> SlabSet<'_> {
        SlabSet { heap: self, index: Class::COUNT }
    }

    /// Slabs of `class` that had room when they were listed.
    #[inline]
    pub(super) fn partial_slabs(&self, class: Class) -> SlabSet<'_> {
        SlabSet { heap: self, index: class.index() }
    }
}

impl<'a> SlabSet<'a> {
    /// A word's members at the start. What is stored is the difference from them.
    #[inline]
    fn initial(self, level: u32, at: u32) -> u64 {
        let slabs = if self.index == Class::COUNT { self.heap.source.initial_slabs() } else { 0 };
        low_bits(slabs.div_ceil(1 << (6 * level)).saturating_sub(64 * at))
    }

    #[inline]
    fn word(self, level: u32, at: u32) -> &'a DeviceWord {
        let summary = &self.heap.tables().summaries[self.index];
        match level {
            SHELF => &self.heap.shelf(at).members[self.index],
            MIDDLE => &summary.middle[at as usize % summary.middle.len()],
            _ => &summary.top[at as usize % summary.top.len()],
        }
    }

    #[inline]
    fn read(self, level: u32, at: u32) -> u64 {
        self.word(level, at).load() ^ self.initial(level, at)
    }

    /// Adds or removes `bits`, and returns the word's earlier members.
    ///
    /// If only some of them were members at the start, the others never are.
    #[inline]
    fn write(self, level: u32, at: u32, bits: u64, present: bool) -> u64 {
        let (word, initial) = (self.word(level, at), self.initial(level, at));
        let stored = match (present, bits & initial) {
            (true, 0) => word.fetch_or(bits),
            (false, 0) | (true, _) => word.fetch_and(!bits),
            (false, inverted) => word.fetch_or(inverted),
        };
        stored ^ initial
    }

    /// Tells the summaries that a word has gained its first member.
    #[inline(never)]
    fn mark_occupied(self, level: u32, at: u32) {
        let mut at = at;
        for parent in level + 1..TOP + 1 {
            if self.write(parent, at / 64, 1 << (at % 64), true) != 0 {
                return;
            }
            at /= 64;
        }
    }

    /// Tells the summaries that a word was seen empty.
    #[inline(never)]
    fn mark_empty(self, level: u32, at: u32) {
        let mut at = at;
        for level in level..TOP {
            let bit = 1 << (at % 64);
            let siblings = self.write(level + 1, at / 64, bit, false);
            // Whoever clears the bit answers for a member that arrived before it did.
            if siblings & bit == 0 {
                return;
            }
            if self.read(level, at) != 0 {
                return self.mark_occupied(level, at);
            }
            if siblings != bit {
                return;
            }
            at /= 64;
        }
    }

    /// The members on `shelf`.
    #[inline]
    pub fn members(self, shelf: u32) -> u64 {
        if self.was_stocked(shelf) { self.read(SHELF, shelf) } else { 0 }
    }

    /// Whether `shelf` may be touched. One that the heap grows into may once the summary has shown it.
    #[inline]
    pub fn was_stocked(self, shelf: u32) -> bool {
        let shown = |word: u64| (word ^ self.initial(MIDDLE, shelf / 64)) >> (shelf % 64) & 1 != 0;
        let summary = self.word(MIDDLE, shelf / 64);
        self.initial(SHELF, shelf) != 0 || shown(summary.load_cached()) || shown(summary.load())
    }

    /// Adds the slabs `bits` of `shelf`.
    #[inline]
    pub fn insert(self, shelf: u32, bits: u64) {
        if self.write(SHELF, shelf, bits, true) == 0 {
            self.mark_occupied(SHELF, shelf);
        }
    }

    /// Removes the slabs `bits` of `shelf`, and returns the shelf's earlier members.
    #[inline]
    pub fn remove(self, shelf: u32, bits: u64) -> u64 {
        let members = self.write(SHELF, shelf, bits, false);
        if members != 0 && members & !bits == 0 {
            self.mark_empty(SHELF, shelf);
        }
        members
    }

    /// The first top word with members, and those members.
    #[inline]
    fn first_top(self) -> Option<(u32, u64)> {
        // These two loads take one round trip, and most heaps have no other top word.
        let (mut top, extent) = ((0, self.read(TOP, 0)), self.heap.extent());
        while top.1 == 0 && top.0 + 1 < extent.div_ceil(1 << 18) {
            top = (top.0 + 1, self.read(TOP, top.0 + 1));
        }
        (top.1 != 0).then_some(top)
    }

    /// Whether the summary shows no member.
    #[inline]
    pub fn seems_empty(self) -> bool {
        self.first_top().is_none()
    }

    /// A shelf with members, and those members, chosen at random within about `spread` slabs of the
    /// lowest member. A small spread keeps the heap compact; a large one keeps searchers apart.
    #[inline]
    pub fn pick(self, dice: &mut Dice, spread: u32) -> Option<(u32, u64)> {
        let (mut at, mut members) = self.first_top()?;
        for level in [MIDDLE, SHELF] {
            at = 64 * at + dice.set_bit(members, spread.div_ceil(64).div_ceil(1 << (6 * level)));
            members = self.read(level, at);
            if members == 0 {
                self.mark_empty(level, at);
                return None;
            }
        }
        Some((at, members))
    }

    /// The first shelf from `shelf` on that may have members; past the end if there is none.
    #[inline]
    pub fn skip_empty_shelves(self, shelf: u32) -> u32 {
        shelf
            + (self.read(MIDDLE, shelf / 64) >> (shelf % 64)).trailing_zeros().min(64 - shelf % 64)
    }
}

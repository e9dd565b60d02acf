//! The reference count that guards each slab.
//!
//! A thread reserves chunks by adding to the count, and only then learns from the old state whether
//! the slab is of its class and has room. It subtracts what it cannot use. So the count is never
//! below the chunks reserved, and it is only ever added to or subtracted from, whatever the slab
//! holds. A slab loses its class in one step, from a count of zero.

use super::Heap;
use super::class::Class;
use crate::gpu::DeviceWord;

/// How often the loser of a race to revive a slab looks for the class that the winner gives it.
const REVIVAL_LOOKS: u32 = 8;

/// What led a thread to a slab, which decides whether it revives one that has been returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lead {
    /// It does, unless a listed slab has room: threads that gather keep a slab alive for each other.
    Cursor,
    /// It does, so that all who had places in the slab keep them.
    Footprint,
    /// It does not.
    Search,
}

/// Bits 0 to 31: the count. 32 to 38: the class's index plus one. 39: `LISTED`.
/// 40 to 63: on the first slab of a run, the run's length.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct SlabState(pub u64);

impl SlabState {
    /// Set by the thread that puts the slab in its class's partial set, so that only one does.
    const LISTED: u64 = 1 << 39;
    pub const RUN_SHIFT: u32 = 40;

    #[inline]
    fn tag(class: Class) -> u64 {
        (class.index() as u64 + 1) << 32
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub fn class(self) -> Option<Class> {
        Class::from_index(((self.0 >> 32) as u32 & 0x7f).wrapping_sub(1))
    }

    #[inline]
    pub fn run_length(self) -> u32 {
        (self.0 >> Self::RUN_SHIFT) as u32
    }

    #[inline]
    pub fn listed(self) -> bool {
        self.0 & Self::LISTED != 0
    }

    /// Whether the thread that dropped references, and left this, must settle the slab.
    #[inline]
    pub fn is_unsettled(self) -> bool {
        self.count() == 0 || !self.listed()
    }

    /// The chunks of `class` that could be reserved.
    #[inline]
    pub fn room(self, class: Class) -> u32 {
        match self.class() == Some(class) {
            true => class.capacity().saturating_sub(self.count()),
            false => 0,
        }
    }
}

impl Heap {
    #[inline]
    pub(super) fn state_word(&self, slab: u32) -> &DeviceWord {
        &self.shelf(slab / 64).slabs[slab as usize % 64].state
    }

    #[inline]
    pub(super) fn state(&self, slab: u32) -> SlabState {
        SlabState(self.state_word(slab).load())
    }

    /// Gives a slab that the caller has taken from the source to `class`.
    #[inline]
    pub(super) fn assign(&self, slab: u32, class: Class) {
        let word = self.state_word(slab);
        self.track(Some(class), 1);
        word.add(SlabState::tag(class));
        // The flag may be left by a thread that meant to list the slab's previous life.
        word.keep_bits(!SlabState::LISTED);
    }

    /// Adds `references`, of which [`Self::keep`] must then see to any that do not fit.
    #[inline]
    pub(super) fn refer(&self, slab: u32, references: u32) -> SlabState {
        SlabState(self.state_word(slab).fetch_add(references.into()))
    }

    /// Keeps what fits in `class` of `wanted` references that were added to `old`, and returns that.
    #[inline(never)]
    pub(super) fn keep(
        &self,
        slab: u32,
        class: Class,
        old: SlabState,
        wanted: u32,
        lead: Lead,
    ) -> u32 {
        let found = match (old.class(), lead) {
            (None, Lead::Cursor) if !self.partial_slabs(class).seems_empty() => None,
            (None, Lead::Cursor | Lead::Footprint) => self.revive(slab, class, wanted, lead),
            (found, _) => found,
        };
        let room = if found == Some(class) { class.capacity() } else { 0 };
        let granted = wanted.min(room.saturating_sub(old.count()));
        if granted < wanted {
            self.release(slab, wanted - granted);
        }
        granted
    }

    /// Tries to give `class` a slab that had none when the caller added its references, and returns
    /// the class that it then has.
    #[inline]
    fn revive(&self, slab: u32, class: Class, wanted: u32, lead: Lead) -> Option<Class> {
        if self.take_slab(slab).is_ok() {
            self.assign(slab, class);
            if lead != Lead::Cursor && !self.is_being_filled(slab, class, wanted) {
                // Others can find its room only in the partial set.
                self.settle(slab, self.state(slab));
            }
            return Some(class);
        }
        // Another reviver may be winning. The caller's references keep whatever class it finds.
        (0..REVIVAL_LOOKS).find_map(|_| self.state(slab).class())
    }

    /// Drops `references` that the caller has found no use for.
    #[inline]
    pub(super) fn release(&self, slab: u32, references: u32) {
        let old = SlabState(self.state_word(slab).fetch_sub(references.into()));
        let state = SlabState(old.0.wrapping_sub(references.into()));
        // They may have hidden room from a thread that would have listed it. Listing a slab that a
        // cursor is filling would send other turns into it.
        let seemed_full = old.class().is_some_and(|class| old.room(class) == 0);
        if state.is_unsettled() && (seemed_full || state.count() == 0) {
            self.settle(slab, state);
        }
    }

    /// Returns an empty slab to the source, and lists one that has room.
    ///
    /// The caller holds no reference, so the slab may be in a later life than `state` shows.
    #[inline(always)]
    pub(super) fn settle_inline(&self, slab: u32, mut state: SlabState) {
        let word = self.state_word(slab);
        let (shelf, bit) = (slab / 64, 1 << (slab % 64));
        while let Some(class) = state.class() {
            if state.count() != 0 || cfg!(feature = "no-reclaim") {
                if !state.listed() && state.room(class) != 0 {
                    let old = SlabState(word.fetch_or(SlabState::LISTED));
                    if let (false, Some(class)) = (old.listed(), old.class()) {
                        self.partial_slabs(class).insert(shelf, bit);
                    }
                }
                return;
            }
            let seen = SlabState(word.compare_swap(state.0, 0));
            if seen == state {
                if state.listed() {
                    self.partial_slabs(class).remove(shelf, bit);
                }
                self.track(Some(class), -1);
                return self.return_slabs_inline(slab..slab + 1);
            }
            state = seen;
        }
    }

    #[inline(never)]
    fn settle(&self, slab: u32, state: SlabState) {
        self.settle_inline(slab, state);
    }

    /// Takes a slab that seemed full, or of another class, out of `class`'s partial set.
    #[inline]
    pub(super) fn unlist(&self, slab: u32, class: Class) {
        let bit = 1 << (slab % 64);
        if self.partial_slabs(class).remove(slab / 64, bit) & bit != 0 {
            // A free since then saw the flag and listed nothing, so look again.
            let old = self.state_word(slab).fetch_and(!SlabState::LISTED);
            self.settle(slab, SlabState(old & !SlabState::LISTED));
        }
    }
}

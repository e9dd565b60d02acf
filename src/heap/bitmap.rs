//! Claiming chunks in a slab's bitmap. A set bit is a live chunk, or a guess about to be withdrawn.

use super::Heap;
use super::class::Class;
use super::dice::Dice;
use super::metadata::BITMAP_WORDS;
use super::room::Room;
use super::slab::{Lead, SlabState};
use crate::gpu::{DeviceWord, Lanes, low_bits};

/// How a try for particular chunks went.
#[derive(Clone, Copy)]
pub struct Attempt {
    /// The slab's state before the references were added.
    pub old: SlabState,
    /// Whether the caller set the chunks' bits.
    pub claimed: bool,
}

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
        &self.shelf(slab / 64).slabs[slab as usize % 64].bitmap[word as usize % BITMAP_WORDS]
    }

    /// The two words that `count` chunks from `first` on can lie in, each with those chunks' bits.
    #[inline]
    fn stretch(&self, slab: u32, first: u32, count: u32) -> [(&DeviceWord, u64); 2] {
        let (bits, shift) = (u64::MAX >> (64 - count), first % 64);
        let word = |index| self.bitmap_word(slab, first / 64 + index);
        [(word(0), bits << shift), (word(1), bits >> 1 >> (63 - shift))]
    }

    /// Adds `count` references to `slab`, and claims as many chunks from `first` on if all are free.
    ///
    /// The claim does not wait for the references, so both take one round trip. In a slab of another
    /// class it only sets bits that are then cleared again.
    #[inline]
    pub(super) fn attempt(&self, slab: u32, first: u32, count: u32) -> Attempt {
        let [(low_word, low), (high_word, high)] = self.stretch(slab, first, count);
        let old_high = if high != 0 { high_word.fetch_or(high) } else { 0 };
        let old_low = low_word.fetch_or(low);
        // It comes last, because `ptxas` may wait for an addition at once, to share it among lanes.
        let old = self.refer(slab, count);
        let claimed = old_low & low | old_high & high == 0;
        if !claimed {
            low_word.keep_bits(old_low | !low);
            high_word.keep_bits(old_high | !high);
        }
        Attempt { old, claimed }
    }

    /// What is left of an `attempt` with these arguments that did not simply succeed.
    #[inline]
    pub(super) fn salvage(
        &self,
        slab: u32,
        first: u32,
        count: u32,
        attempt: Attempt,
        class: Class,
        lead: Lead,
    ) -> Room {
        let granted = self.keep(slab, class, attempt.old, count, lead);
        if attempt.claimed {
            if granted == count {
                return Room::claimed(slab, first);
            }
            self.stretch(slab, first, count).iter().for_each(|(word, bits)| word.keep_bits(!bits));
        }
        // A warp that probed near its footprint would take the places of others.
        let crowded = attempt.old.count() + granted > class.probing_limit();
        if granted != 0 && (crowded || lead == Lead::Footprint) {
            self.release(slab, granted);
            return Room::RETRY;
        }
        Room::reserved(slab, granted)
    }

    /// Turns the reservation of each group among `lanes` into chunks. It returns the caller's chunk
    /// if it gets one, and else `u32::MAX`.
    ///
    /// A reservation guarantees that enough bits are clear, or about to be.
    #[inline(never)]
    pub(super) fn claim_together(
        &self,
        lanes: Lanes,
        group: Lanes,
        room: Room,
        class: Class,
    ) -> u32 {
        let capacity = class.capacity();
        let mut dice = Dice::new(room.slab());
        // The leader's view: the word to try, and the bits of it that are not worth trying.
        let (mut word, mut taken) = (0, u64::MAX);
        let mut served = 0;
        let mut mine = u32::MAX;
        loop {
            let mut won = 0;
            if group.caller_leads() && served < room.unclaimed() {
                // Live chunks lie in stretches, so groups that searched in order would queue up.
                if taken == u64::MAX {
                    word = dice.below(capacity) / 64;
                    taken = !low_bits(capacity - 64 * word);
                }
                let count = room.unclaimed() - served;
                // Groups of one size so tile a word, and each gets consecutive chunks.
                let start = dice.below(64) & !(count.next_power_of_two() - 1);
                let clear = (!taken).rotate_right(start);
                let wanted = (clear & !drop_lowest(clear, count)).rotate_left(start);
                let old = self.bitmap_word(room.slab(), word).fetch_or(wanted);
                won = wanted & !old;
                taken |= old | wanted;
            }
            let won = lanes.shuffle_wide(won, group.leader());
            let won_word = lanes.shuffle(word, group.leader());
            let position = group.rank().wrapping_sub(served);
            if position < won.count_ones() {
                mine = 64 * won_word + drop_lowest(won, position).trailing_zeros();
            }
            served += won.count_ones();
            if lanes.ballot(served < room.unclaimed()) == Lanes::NONE {
                return mine;
            }
        }
    }
}

//! Claiming chunks in a slab's bitmap. A set bit is a live chunk, or a guess about to be withdrawn.

use super::Heap;
use super::class::Class;
use super::dice::Dice;
use super::metadata::BITMAP_WORDS;
use super::room::Room;
use super::slab::Lead;
use crate::gpu::{DeviceWord, Lanes, low_bits};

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

    /// Reserves up to `wanted` chunks of `class` in `slab`, and claims them too if those from `guess`
    /// on are all free.
    ///
    /// The claim does not wait for the reservation, so both take one round trip. In a slab of another
    /// class it only sets bits that it then clears again.
    #[inline]
    pub(super) fn reserve_at(
        &self,
        slab: u32,
        guess: u32,
        class: Class,
        wanted: u32,
        lead: Lead,
    ) -> Room {
        let first = guess.min(class.capacity().saturating_sub(wanted));
        let (stretch, shift) = (u64::MAX >> (64 - wanted), first % 64);
        let (low, high) = (stretch << shift, stretch >> 1 >> (63 - shift));
        let words = [self.bitmap_word(slab, first / 64), self.bitmap_word(slab, first / 64 + 1)];
        let old_high = if high != 0 { words[1].fetch_or(high) } else { 0 };
        let old_low = words[0].fetch_or(low);
        let (granted, earlier) = self.reserve(slab, class, wanted, lead);
        if granted == wanted && old_low & low | old_high & high == 0 {
            return Room::claimed(slab, first);
        }
        words[0].fetch_and(old_low | !low);
        words[1].fetch_and(old_high | !high);
        if granted != 0 && earlier + granted > class.probing_limit() {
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

//! Taking slabs from the source and returning them. A slab's bit in the free set decides who owns it.

use super::Heap;
use super::dice::Dice;
use super::source::Source;
use crate::gpu::{DeviceWord, low_bits};
use core::ops::Range;

/// How often one call looks for a free slab. In lockstep, waiting here for a summary that another
/// lane of the warp has yet to repair would never end, so callers retry after a vote.
const PICKS: u32 = 6;

/// The shelves that `slabs` lie on, each with its slabs' bits.
#[inline]
fn by_shelf(slabs: Range<u32>) -> impl Iterator<Item = (u32, u64)> {
    // In this form the optimiser sees that one slab lies on one shelf.
    let (first, last) = (slabs.start / 64, slabs.end.wrapping_sub(1) / 64);
    (first..last + 1).map(move |shelf| {
        let below = |slab: u32| low_bits(slab.saturating_sub(64 * shelf));
        (shelf, below(slabs.end) & !below(slabs.start))
    })
}

impl Heap {
    #[inline]
    fn taken_counter(&self, slab: u32) -> &DeviceWord {
        let counters = &self.tables().taken;
        &counters[slab as usize % counters.len()].0
    }

    /// The slabs in use. Slabs on their way in or out are not counted.
    #[inline(never)]
    pub(super) fn taken_slabs(&self) -> u32 {
        let counters = self.tables().taken.iter();
        let sum = counters.fold(0u32, |sum, counter| sum.wrapping_add(counter.0.load() as u32));
        // The counters are read one by one, so a racing return can be seen without its taking.
        (sum as i32).max(0) as u32
    }

    /// Whether the source might be able to supply `count` more slabs.
    #[inline]
    pub(super) fn may_supply(&self, count: u32) -> bool {
        self.taken_slabs() + count <= self.stock() && self.source.can_back(count)
    }

    /// Whether a search for one slab, which has just failed, is worth repeating.
    #[inline]
    pub(super) fn may_find_slab(&self) -> bool {
        self.grow_if_tight() || self.may_supply(1)
    }

    /// Puts memory behind slabs that the caller has just removed from the free set.
    #[inline]
    fn admit(&self, slabs: Range<u32>, align: usize) -> bool {
        let backed = self.source.back(slabs.clone(), align);
        if backed {
            self.taken_counter(slabs.start).add(slabs.len() as u64);
            self.track(None, slabs.len() as i64);
        } else {
            self.restock(slabs);
        }
        backed
    }

    #[inline]
    pub(super) fn restock(&self, slabs: Range<u32>) {
        for (shelf, bits) in by_shelf(slabs) {
            self.pull_frontier_back(shelf, bits);
            self.free_slabs().insert(shelf, bits);
        }
    }

    /// Takes any free slab within about `spread` slabs of the lowest, or further if others get in
    /// the way. It can fail although a slab is free.
    #[inline(never)]
    pub(super) fn take_any_slab(&self, salt: u32, spread: u32) -> Option<u32> {
        let mut dice = Dice::new(salt);
        (0..PICKS).find_map(|attempt| {
            let (shelf, members) = self.free_slabs().pick(&mut dice, spread << (2 * attempt))?;
            self.take_on_shelf(shelf, members, salt)
        })
    }

    /// Takes `slab`, or else shows which slabs of its shelf are free.
    #[inline(always)]
    pub(super) fn take_slab(&self, slab: u32) -> Result<(), u64> {
        let members = self.free_slabs().remove(slab / 64, 1 << (slab % 64));
        match members >> (slab % 64) & 1 {
            0 => Err(members),
            _ => self.admit(slab..slab + 1, 1).then_some(()).ok_or(0),
        }
    }

    /// Takes a free slab on `shelf`, trying one of `likely` first.
    #[inline]
    pub(super) fn take_on_shelf(&self, shelf: u32, mut likely: u64, salt: u32) -> Option<u32> {
        let mut dice = Dice::new(!salt);
        while likely != 0 {
            let slab = 64 * shelf + dice.set_bit(likely, 64);
            let Err(members) = self.take_slab(slab) else { return Some(slab) };
            likely = members;
        }
        None
    }

    /// Takes exactly `slabs`, or none of them, for a block aligned to `align`.
    #[inline(never)]
    pub(super) fn take_slabs(&self, slabs: Range<u32>, align: usize) -> bool {
        let free = self.free_slabs();
        for (shelf, bits) in by_shelf(slabs.clone()) {
            let won = free.remove(shelf, bits) & bits;
            if won != bits {
                if won != 0 {
                    free.insert(shelf, won);
                }
                if slabs.start < 64 * shelf {
                    self.restock(slabs.start..64 * shelf);
                }
                return false;
            }
        }
        self.admit(slabs, align)
    }

    /// Returns the caller's `slabs` to the source.
    #[inline(always)]
    pub(super) fn return_slabs_inline(&self, slabs: Range<u32>) {
        self.source.unback(slabs.clone());
        self.taken_counter(slabs.start).add((slabs.len() as u64).wrapping_neg());
        self.track(None, -(slabs.len() as i64));
        self.restock(slabs);
    }

    #[inline(never)]
    pub(super) fn return_slabs(&self, slabs: Range<u32>) {
        self.return_slabs_inline(slabs);
    }
}

//! Runs: blocks of whole, consecutive slabs, for requests above the largest class.

use super::dice::Dice;
use super::slab::SlabState;
use super::source::{Active, Source};
use super::{EXHAUSTED_SEARCHES, Heap, SLAB_BYTES, bad_free};
use crate::gpu::{self, Lanes, low_bits};
use core::ptr::null_mut;

/// How many runs' worth of slabs a search is spread over after it first meets another thread.
const FIRST_SPREAD: u32 = 256;

/// The tries that ask a frontier before they search.
const ORDERLY_ROUNDS: u32 = 2;

/// How one search ended.
enum Search {
    Taken(u32),
    /// Other threads got in the way.
    Contended,
    NoRoom,
}

/// The bits of `bits` that start a run of `length` set bits, for a `length` of 1 to 64.
#[inline]
fn run_starts(mut bits: u64, length: u32) -> u64 {
    let mut covered = 1;
    while covered < length {
        let shift = covered.min(length - covered);
        bits &= bits >> shift;
        covered += shift;
    }
    bits
}

impl Heap {
    /// Allocates a run of at least `bytes`, aligned to `align`, or returns null.
    #[inline(never)]
    pub(super) fn allocate_run(&self, bytes: usize, align: usize) -> *mut u8 {
        if bytes > self.capacity() {
            return null_mut();
        }
        let length = bytes.div_ceil(SLAB_BYTES) as u32;
        let mut lanes = Lanes::active();
        let mut run = null_mut();
        let (mut round, mut exhausted_searches) = (0, 0);
        loop {
            match self.search(length, align, lanes.count(), round) {
                Search::Taken(first) => {
                    self.state_word(first).fetch_add(u64::from(length) << SlabState::RUN_SHIFT);
                    run = self.source.address(first);
                }
                Search::Contended => {}
                Search::NoRoom if self.grow(length) || self.drain_cache() => {}
                Search::NoRoom => exhausted_searches += 1,
            }
            let again = run.is_null() && exhausted_searches < EXHAUSTED_SEARCHES;
            lanes = lanes.ballot(again);
            if !again {
                return run;
            }
            round += 1;
            gpu::pause();
        }
    }

    /// One try at taking `length` slabs, in a warp where `rivals` lanes are trying.
    #[inline]
    fn search(&self, length: u32, align: usize, rivals: u32, round: u32) -> Search {
        let single = length == 1 && align <= Active::SLAB_ALIGN;
        // A lone first try takes the lowest place, which keeps the free space in one piece.
        let spread = match (round, rivals) {
            (0, 1) if !single => 0,
            _ => (FIRST_SPREAD * rivals) << (2 * round).min(16),
        };
        let in_order = spread != 0 && round < ORDERLY_ROUNDS;
        let taken = if single {
            let search = || self.take_any_slab(round, spread.min(self.most_slabs()));
            in_order.then(|| self.take_at_frontier(round)).flatten().or_else(search)
        } else {
            let dealt = in_order.then(|| self.deal_run(length, align)).flatten();
            let Some(first) = dealt.or_else(|| self.find_run(length, align, spread, round)) else {
                return Search::NoRoom;
            };
            self.take_slabs(first..first + length, align).then_some(first)
        };
        match taken {
            Some(first) => Search::Taken(first),
            None if single && self.may_find_slab() => Search::Contended,
            None if !single && self.may_supply(length) => Search::Contended,
            None => Search::NoRoom,
        }
    }

    /// Finds free slabs for a run just after the last that was dealt, so that a burst's runs never
    /// meet, however full the heap is.
    #[inline]
    fn deal_run(&self, length: u32, align: usize) -> Option<u32> {
        let (frontier, extent) = (&self.tables().run_frontier.0, self.extent());
        let deal = || {
            let first = frontier.fetch_add(length.into()).min(extent.into()) as u32;
            self.find_run_in(first, extent.min(first + length), length, align).ok_or(first)
        };
        // In a burst, the second place is already far beyond what was in the way of the first.
        let blocked = match deal().or_else(|_| deal()) {
            Ok(first) => return Some(first),
            Err(blocked) => blocked,
        };
        frontier.raise(self.find_run_in(blocked, extent, length, align)?.into());
        deal().ok()
    }

    /// Finds free slabs for a run, starting up to `spread` runs' lengths above the lowest place.
    ///
    /// Runs of one length so pack without gaps, whatever order they are placed in.
    #[inline]
    fn find_run(&self, length: u32, align: usize, spread: u32, round: u32) -> Option<u32> {
        let extent = self.extent();
        let lowest = self.find_run_in(0, extent, length, align)?;
        let places = (extent - lowest) / length.max(1);
        match Dice::new(round).below(spread.min(places)) {
            0 => Some(lowest),
            skipped => {
                self.find_run_in(lowest + skipped * length, extent, length, align).or(Some(lowest))
            }
        }
    }

    /// The first place from `start` to `end` where `length` aligned slabs are free.
    #[inline(never)]
    fn find_run_in(&self, mut start: u32, end: u32, length: u32, align: usize) -> Option<u32> {
        let free = self.free_slabs();
        // Slabs from `start` up to this shelf are free.
        let mut shelf = 0;
        loop {
            start = self.source.align_slab(start, align);
            if start + length > end {
                return None;
            }
            shelf = shelf.max(start / 64);
            let passed = low_bits(start.saturating_sub(64 * shelf));
            let members = free.members(shelf) & !passed;
            let free_until = 64 * shelf + (members | passed).trailing_ones();
            if free_until >= start + length {
                return Some(start);
            } else if free_until == 64 * (shelf + 1) {
                shelf += 1;
            } else if members == 0 {
                start = 64 * free.skip_empty_shelves(shelf).max(shelf + 1);
            } else {
                // The next candidate lies inside this shelf, or else reaches its end.
                let inside = if length <= 64 { run_starts(members, length) } else { 0 };
                start = 64 * shelf + inside.trailing_zeros().min(64 - members.leading_ones());
            }
        }
    }

    /// Frees the run that starts at `first`, which the caller calls `pointer`.
    #[inline(never)]
    pub(super) fn free_run(&self, pointer: *mut u8, first: u32) {
        // Releases the caller's use of the run; the partner is the next owner's `SlabSet::remove`.
        let old = self.state_word(first).fetch_and_release(low_bits(SlabState::RUN_SHIFT));
        match SlabState(old).run_length() {
            0 => bad_free(pointer),
            length => {
                if length > 1 {
                    self.tables().run_frontier.0.lower(first.into());
                }
                self.return_slabs(first..first + length);
            }
        }
    }

    /// Changes a run's length without moving it, if the source and the run's neighbours allow.
    #[inline]
    pub(super) fn resize_run(&self, first: u32, length: u32, bytes: usize) -> bool {
        let wanted = bytes.div_ceil(SLAB_BYTES);
        if wanted == length as usize {
            return true;
        }
        if !Active::CONTIGUOUS || wanted > self.most_slabs() as usize {
            return false;
        }
        let (end, new_end) = (first + length, first + wanted as u32);
        if new_end < end {
            // Releases the caller's use of the tail; the partner is the next owner's `SlabSet::remove`.
            gpu::device_fence();
            self.return_slabs(new_end..end);
        } else if self.find_run_in(end, new_end, new_end - end, 1).is_none()
            || !self.take_slabs(end..new_end, 1)
        {
            return false;
        }
        let change = (wanted as u64).wrapping_sub(length.into());
        self.state_word(first).fetch_add(change << SlabState::RUN_SHIFT);
        true
    }
}

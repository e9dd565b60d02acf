//! Lane masks and the operations that their lanes perform together.

use super::backend::{self, LaneBits};
use super::{as_divergent, lane, low_bits, warp_width};

/// A set of lanes of one warp.
///
/// The collectives (`sync`, `ballot`, `shuffle`, `matching` and those built on them) must be called
/// by every lane of the set, with the same set.
///
/// A collective is cheap if the compiler can see its set. Otherwise NVIDIA's code first checks that
/// the lanes agree on it, at several times the cost. So hot paths treat [`Self::whole_warp`] apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Lanes(pub u64);

// `LaneBits` is `u64` on some targets.
#[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
impl Lanes {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// The set in the target's own width, in which it takes fewer instructions.
    #[inline]
    fn bits(self) -> LaneBits {
        self.0 as LaneBits
    }

    /// The lanes of the set that are below the caller.
    #[inline]
    fn below_caller(self) -> Self {
        Self((self.bits() & (Self::caller().bits() - 1)).into())
    }

    /// The lanes that happen to be executing this call together. It waits for none.
    #[inline]
    #[cfg_attr(not(gpu), track_caller)]
    pub fn active() -> Self {
        backend::active_lanes()
    }

    /// The calling lane alone.
    #[inline]
    pub fn caller() -> Self {
        Self(((1 as LaneBits) << lane()).into())
    }

    /// Every lane of a warp.
    #[inline]
    pub fn whole_warp() -> Self {
        Self::lowest(warp_width())
    }

    /// Whether the set has no lane but the caller, who is a member.
    #[inline]
    fn is_lone(self) -> bool {
        self.bits() & self.bits().wrapping_sub(1) == 0
    }

    /// Lanes 0 to `count - 1`.
    #[inline]
    pub fn lowest(count: u32) -> Self {
        Self(low_bits(count))
    }

    /// The lanes of `thread`'s warp that are among a block's first `threads` threads.
    #[inline]
    pub fn of_warp(thread: u32, threads: u32) -> Self {
        let first = thread & !(warp_width() - 1);
        Self::lowest(threads.saturating_sub(first).min(warp_width()))
    }

    /// How many lanes there are.
    #[inline]
    pub fn count(self) -> u32 {
        self.bits().count_ones()
    }

    /// Whether every lane of `other` is in this set.
    #[inline]
    pub fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    /// Whether the caller is in this set.
    #[inline]
    pub fn has_caller(self) -> bool {
        self.covers(Self::caller())
    }

    /// This set less the lanes of `other`.
    #[inline]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The lowest lane, which acts for the set.
    #[inline]
    pub fn leader(self) -> u32 {
        self.bits().trailing_zeros()
    }

    /// How many of the lanes are below the caller.
    #[inline]
    pub fn rank(self) -> u32 {
        self.below_caller().count()
    }

    /// Whether the caller, a member, is the leader.
    #[inline]
    pub fn caller_leads(self) -> bool {
        self.below_caller() == Self::NONE
    }

    /// The caller's part of this set, when the set is cut before each of its lanes in `starts`.
    #[inline]
    pub fn segment(self, starts: Self) -> Self {
        let through_caller = (Self::caller().bits() << 1).wrapping_sub(1);
        let starts = starts.bits() & self.bits();
        let before = (1 << (starts & through_caller | 1).ilog2()) - 1;
        let later = starts & !through_caller;
        Self((self.bits() & !before & later.wrapping_sub(1) & !later).into())
    }

    /// The lane numbers, in rising order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = u32> {
        let mut rest = self;
        core::iter::from_fn(move || {
            let next = (rest != Self::NONE).then(|| rest.leader());
            rest.0 &= rest.0.wrapping_sub(1);
            next
        })
    }

    /// Waits for the lanes, and orders their memory accesses. No other collective orders memory.
    #[inline]
    pub fn sync(self) {
        if !self.is_lone() {
            backend::sync(self);
        }
    }

    /// Has the lanes that pass `true` run `work`, which is told of them and may wait on memory. If
    /// there is one, all lanes then go on together, as after [`Self::sync`].
    #[inline(always)]
    pub fn detour(self, needed: bool, work: impl FnOnce(Self)) {
        let workers = self.ballot(needed);
        if as_divergent(workers != Self::NONE) {
            if needed {
                work(workers);
            }
            self.sync();
        }
    }

    /// The lanes that pass `true`.
    #[inline]
    pub fn ballot(self, vote: bool) -> Self {
        if self.is_lone() { Self(self.0 * u64::from(vote)) } else { backend::ballot(self, vote) }
    }

    /// The value that lane `source` passes. Each lane may name a different source.
    #[inline]
    pub fn shuffle(self, value: u32, source: u32) -> u32 {
        if self.is_lone() { value } else { backend::shuffle(self, value, source) }
    }

    /// The value that the lane `offset` above the caller passes, or some lane's if there is none.
    /// The whole warp calls it. It needs no register for the source.
    #[inline]
    pub fn shuffle_down(value: u32, offset: u32) -> u32 {
        backend::shuffle_down(value, offset)
    }

    /// [`Self::shuffle`] for 64 bits.
    #[inline]
    pub fn shuffle_wide(self, value: u64, source: u32) -> u64 {
        let high = self.shuffle((value >> 32) as u32, source);
        u64::from(high) << 32 | u64::from(self.shuffle(value as u32, source))
    }

    /// The leader's pointer.
    #[inline]
    pub fn broadcast<T>(self, pointer: *mut T) -> *mut T {
        self.shuffle_wide(pointer as u64, self.leader()) as *mut T
    }

    /// The lanes that pass the same `key` as the caller.
    #[inline]
    pub fn matching(self, key: u64) -> Self {
        if self.is_lone() { self } else { backend::matching(self, key) }
    }
}

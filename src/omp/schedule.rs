//! Schedule kinds, and the static schedules, which need no state.
//!
//! Generated code normalises every loop to rise by one, and its bounds are inclusive.

use super::context::{Context, Flag};
use super::kernel::{self, Mode};
use super::{hardware_thread, hardware_threads, team_number, teams};
use crate::gpu::MAX_BLOCK_THREADS;

/// A loop counter of 32 or 64 bits, signed or not.
pub trait Counter: Copy + Ord {
    /// The unsigned type of the same width, which holds any distance between counters.
    type Distance: Distance;
    /// How far this is above `lower`.
    fn above(self, lower: Self) -> Self::Distance;
    /// This counter moved up by `distance`.
    fn advanced(self, distance: Self::Distance) -> Self;
    /// The counter's bits.
    fn to_bits(self) -> u64;
    /// The counter with the low bits of `bits`.
    fn from_bits(bits: u64) -> Self;
}

/// A number of iterations.
pub trait Distance: Copy + Ord + From<u32> + Into<u64> {
    /// The sum, wrapping.
    fn plus(self, other: Self) -> Self;
    /// The difference, wrapping.
    fn minus(self, other: Self) -> Self;
    /// The product, or `limit` if that is less.
    fn times(self, other: Self, limit: Self) -> Self;
    /// The quotient and remainder. A divisor of 0 counts as 1.
    fn divided(self, divisor: Self) -> (Self, Self);
}

macro_rules! counters {
    ($($distance:ty: $($counter:ty),+;)+) => {$(
        impl Distance for $distance {
            #[inline]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
            #[inline]
            fn times(self, other: Self, limit: Self) -> Self {
                self.saturating_mul(other).min(limit)
            }
            #[inline]
            fn divided(self, divisor: Self) -> (Self, Self) {
                (self / divisor.max(1), self % divisor.max(1))
            }
        }
        $(impl Counter for $counter {
            type Distance = $distance;
            #[inline]
            fn above(self, lower: Self) -> $distance {
                self.wrapping_sub(lower) as $distance
            }
            #[inline]
            fn advanced(self, distance: $distance) -> Self {
                self.wrapping_add(distance as Self)
            }
            #[inline]
            fn to_bits(self) -> u64 {
                self as u64
            }
            #[inline]
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }
        })+
    )+};
}

counters! {
    u32: i32, u32;
    u64: i64, u64;
}

/// A schedule, as generated code numbers it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Kind(pub i32);

impl Kind {
    pub(super) const STATIC_CHUNKED: i32 = 33;
    pub(super) const STATIC: i32 = 34;
    pub(super) const GUIDED: i32 = 36;
    pub(super) const RUNTIME: i32 = 37;
    const SIMD_STATIC: i32 = 45;
    pub(super) const ORDERED: core::ops::RangeInclusive<i32> = 65..=70;
    const DISTRIBUTE_CHUNKED: i32 = 91;
    const DISTRIBUTE: i32 = 92;
    const ALL_THREADS_CHUNKED: i32 = 93;

    /// The kind without its monotonic and nonmonotonic modifiers.
    #[inline]
    pub(super) fn plain(self) -> i32 {
        self.0 & !(3 << 29)
    }
}

/// One participant's part of a loop.
#[derive(Debug, PartialEq, Eq)]
pub struct Share<T: Counter> {
    /// Its first iteration. It is past the loop's end if there is none.
    pub lower: T,
    /// The last iteration of its first chunk, within the loop.
    pub upper: T,
    /// The distance to its next chunk.
    pub stride: T::Distance,
    /// Whether it has the loop's last iteration.
    pub has_last: bool,
}

/// The thread, of `threads`, that runs the last of a team's iterations `0..=last`. Dynamic schedules
/// keep to this, and static ones do unless their chunks are longer than 1.
#[inline]
pub(super) fn finisher<D: Distance>(last: D, threads: u32) -> u32 {
    last.divided(threads.into()).1.into() as u32
}

impl<T: Counter> Share<T> {
    /// Tells only one thread of a team that it has a `distribute` loop's last iteration, which is
    /// number `last` of its chunk.
    ///
    /// In a kernel that is written SPMD, each thread has its own copy of a `lastprivate` variable,
    /// and each that is told so stores its copy in the original.
    #[inline]
    fn with_one_finisher(self, last: T::Distance) -> Self {
        // clang 12 and older, whose `distribute` loops are at level 1, give the team one copy.
        let apart = kernel::mode() == Mode::SPMD && Context::current().level() == 0;
        let finishes = !apart || hardware_thread() == finisher(last, hardware_threads());
        Self { has_last: self.has_last && finishes, ..self }
    }
}

/// Sets whether the loop that the caller is about to start goes whole to one thread.
#[inline]
pub fn keep_loop_whole(whole: bool) {
    Context::current().with(Flag::LoopPending, whole).install();
}

/// The caller's part of the iterations `lower..=upper` under a static schedule.
#[inline]
pub fn static_share<T: Counter>(kind: Kind, lower: T, upper: T, chunk: T::Distance) -> Share<T> {
    let threads = || {
        let context = Context::current();
        (context.thread_number(), context.team_size())
    };
    match kind.plain() {
        Kind::DISTRIBUTE_CHUNKED => {
            let in_last_chunk = upper.above(lower).divided(chunk).1;
            chunks(lower, upper, chunk, (team_number(), teams())).with_one_finisher(in_last_chunk)
        }
        Kind::DISTRIBUTE => {
            let share = block(lower, upper, (team_number(), teams()));
            let in_last_chunk = share.upper.above(share.lower);
            share.with_one_finisher(in_last_chunk)
        }
        Kind::ALL_THREADS_CHUNKED => {
            let (number, size) = threads();
            chunks(lower, upper, chunk, (team_number() * size + number, teams() * size))
        }
        _ if Context::current().has(Flag::LoopPending) => {
            chunks(lower, upper, upper.above(lower).plus(1.into()), threads())
        }
        Kind::STATIC_CHUNKED | Kind::SIMD_STATIC => chunks(lower, upper, chunk, threads()),
        _ => block(lower, upper, threads()),
    }
}

/// Chunks dealt in turn to participant `number` of `count`.
///
/// Large distances are capped at the loop's length, so that they cannot wrap a counter. Those of a
/// plain loop are not, and so stay the same for every chunk of the `distribute` loop around it.
#[inline]
fn chunks<T: Counter>(
    lower: T,
    upper: T,
    chunk: T::Distance,
    (number, count): (u32, u32),
) -> Share<T> {
    let (one, most_threads) = (1.into(), MAX_BLOCK_THREADS as u32);
    let span = upper.above(lower);
    let length = span.plus(one);
    let chunk = chunk.max(one);
    let plain = chunk == one && count <= most_threads;
    let times =
        |factor: u32| if plain { factor.into() } else { chunk.times(factor.into(), length) };
    let start = times(number);
    Share {
        lower: lower.advanced(start),
        upper: lower.advanced(start.plus(chunk.min(length.minus(start.min(length)))).minus(one)),
        stride: times(count),
        has_last: span.divided(chunk).0.divided(count.into()).1 == number.into(),
    }
}

/// One nearly equal block for each participant, the larger blocks first.
#[inline]
fn block<T: Counter>(lower: T, upper: T, (number, count): (u32, u32)) -> Share<T> {
    let (number, one): (T::Distance, _) = (number.into(), 1.into());
    let length = if upper < lower { 0.into() } else { upper.above(lower).plus(one) };
    let (size, larger) = length.divided(count.into());
    let start = size.times(number, length).plus(number.min(larger));
    let end = start.plus(size).plus(u32::from(number < larger).into());
    Share {
        lower: lower.advanced(start),
        upper: lower.advanced(end.minus(one)),
        stride: length,
        has_last: end == length && start != end,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::vec::Vec;

    /// Runs the loop as generated code does, and returns each iteration with its participant.
    fn run(upper: i32, count: u32, share: impl Fn(u32) -> Share<i32>) -> Vec<(i32, u32)> {
        let mut done = Vec::new();
        for number in 0..count {
            let Share { mut lower, upper: mut end, stride, has_last } = share(number);
            let before = done.len();
            while lower <= end.min(upper) {
                done.extend((lower..=end.min(upper)).map(|iteration| (iteration, number)));
                (lower, end) = (lower + stride as i32, end + stride as i32);
            }
            assert_eq!(has_last, done[before..].contains(&(upper, number)));
        }
        done.sort();
        done
    }

    #[test]
    fn chunks_go_round_in_order_even_when_they_are_huge() {
        for (upper, count) in [(0, 1), (0, 7), (99, 7), (5, 128), (1000, 33)] {
            for chunk in [1, 3, 64, 1 << 26, i32::MAX as u32] {
                let want: Vec<_> = (0..=upper).map(|at| (at, at as u32 / chunk % count)).collect();
                assert_eq!(
                    run(upper, count, |number| chunks(0, upper, chunk, (number, count))),
                    want
                );
            }
        }
    }

    #[test]
    fn blocks_cover_the_loop_evenly() {
        for (upper, count) in [(0, 1), (0, 7), (99, 7), (5, 128), (1023, 32)] {
            let done = run(upper, count, |number| block(0, upper, (number, count)));
            assert!(done.iter().map(|&(at, _)| at).eq(0..=upper));
            let longest = done.chunk_by(|a, b| a.1 == b.1).map(<[_]>::len).max();
            assert_eq!(longest, Some((upper as usize + 1).div_ceil(count as usize)));
        }
    }
}

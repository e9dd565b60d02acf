//! Loops whose chunks are handed out while they run.

use super::context::{Context, Flag};
use super::schedule::{Counter, Kind};
use super::team::team;
use super::{hardware_thread, sync};
use crate::gpu::{self, Lanes, TeamArea, TeamWord};

/// The loop that the outermost team is running.
#[repr(C)]
pub(super) struct SharedLoop {
    /// Iterations handed out. It passes `length` by at most a chunk for each thread.
    taken: TeamWord,
    lower: u64,
    length: u64,
    chunk: u64,
    guided: bool,
}

/// The schedule of `schedule(runtime)` loops, in the terms of `omp_set_schedule`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RunSchedule {
    /// An `omp_sched_t`.
    pub kind: u32,
    /// The chunk size, or 0 for the kind's default.
    pub chunk: u32,
}

impl RunSchedule {
    const STATIC: u32 = 1;
    const GUIDED: u32 = 3;
    const MONOTONIC: u32 = 1 << 31;
    pub(super) const DEFAULT: Self = Self { kind: Self::STATIC, chunk: 1 };

    /// The team's setting.
    #[inline]
    pub fn current() -> Self {
        // SAFETY: the team's memory, written at the kernel's start.
        unsafe { (*team()).run_schedule }
    }

    /// Makes this the team's setting.
    #[inline]
    pub fn install(self) {
        // SAFETY: the team's memory.
        unsafe { (*team()).run_schedule = self }
    }

    #[inline]
    fn kind_and_chunk(self) -> (i32, u64) {
        let kind = match self.kind & !Self::MONOTONIC {
            Self::STATIC if self.chunk == 0 => Kind::STATIC,
            Self::GUIDED => Kind::GUIDED,
            _ => Kind::STATIC_CHUNKED,
        };
        (kind, self.chunk.into())
    }
}

/// Some consecutive iterations.
pub struct Chunk<T> {
    /// The first.
    pub lower: T,
    /// The last.
    pub upper: T,
    /// Whether they end the loop.
    pub is_last: bool,
}

/// The last iteration of a loop that the thread runs alone. No user code runs between a loop's
/// start and its first fetch, so one word serves all levels.
#[inline]
fn pending_upper() -> *mut u64 {
    gpu::team_memory(TeamArea::Loops).cast::<u64>().wrapping_add(hardware_thread() as usize)
}

#[inline]
fn shared_loop() -> *mut SharedLoop {
    // SAFETY: only computes an address in the team's memory.
    unsafe { &raw mut (*team()).shared_loop }
}

/// Starts a loop over `lower..=upper`. Every thread of the innermost team calls it.
///
/// An `ordered` loop is one chunk, so its iterations run in order on one thread.
#[inline]
pub fn start<T: Counter>(kind: Kind, lower: T, upper: T, chunk: u64) {
    let context = Context::current();
    if context.level() != 1 {
        // Only a loop combined with `distribute`, which is at level 1, starts above 0.
        if lower.to_bits() != 0 {
            gpu::stop("a nested loop starts at #, not at 0", [lower.to_bits(), 0, 0]);
        }
        // SAFETY: the thread's own word.
        unsafe { pending_upper().write(upper.to_bits()) };
        return context.with(Flag::LoopPending, lower <= upper).install();
    }
    // Threads may still be fetching from an earlier `nowait` loop.
    sync::barrier();
    if context.thread_number() == 0 {
        let length = if upper < lower { 0 } else { upper.above(lower).into() + 1 };
        let (kind, chunk) = match kind.plain() {
            Kind::RUNTIME => RunSchedule::current().kind_and_chunk(),
            kind => (kind, chunk),
        };
        let chunk = match kind {
            _ if Kind::ORDERED.contains(&kind) => length,
            Kind::STATIC => length.div_ceil(context.team_size().max(1).into()),
            _ => chunk.min(length),
        };
        let shared = shared_loop();
        // SAFETY: the team's memory, between two barriers.
        unsafe {
            (*shared).taken.store(0);
            ((*shared).lower, (*shared).length) = (lower.to_bits(), length);
            ((*shared).chunk, (*shared).guided) = (chunk.max(1), kind == Kind::GUIDED);
        }
    }
    sync::barrier();
}

/// The caller's next chunk of the loop that it started last.
#[inline]
pub fn next<T: Counter>() -> Option<Chunk<T>> {
    let context = Context::current();
    if context.level() != 1 {
        context.with(Flag::LoopPending, false).install();
        // SAFETY: the thread's own word.
        let upper = T::from_bits(unsafe { pending_upper().read() });
        let whole = Chunk { lower: T::from_bits(0), upper, is_last: true };
        return context.has(Flag::LoopPending).then_some(whole);
    }
    // SAFETY: the team's memory, of which only `taken` changes until the next loop's barrier.
    let shared = unsafe { &*shared_loop() };
    // One atomic serves all the lanes that fetch together. Lanes of a nested team do not get here.
    let lanes = Lanes::active();
    let mut size = shared.chunk;
    if shared.guided {
        let left = shared.length.saturating_sub(shared.taken.load());
        let fair = left >> (context.team_size().next_power_of_two().trailing_zeros() + 1);
        size = lanes.shuffle_wide(size.max(fair), lanes.leader());
    }
    let wanted = u64::from(lanes.count()) * size;
    let first = if lanes.caller_leads() { shared.taken.fetch_add(wanted) } else { 0 };
    let start = lanes.shuffle_wide(first, lanes.leader()) + u64::from(lanes.rank()) * size;
    let end = shared.length.min(start + size);
    (start < shared.length).then(|| Chunk {
        lower: T::from_bits(shared.lower.wrapping_add(start)),
        upper: T::from_bits(shared.lower.wrapping_add(end - 1)),
        is_last: end == shared.length,
    })
}

//! Loops whose chunks are handed out while they run.
//!
//! A loop is cut into *units* of its chunk size, and a *ticket* stands for some of them. A thread's
//! first ticket is its number, and it draws the later ones from a counter.

use super::context::{Context, Flag};
use super::kernel::{self, Mode};
use super::schedule::{self, Counter, Kind};
use super::team::team;
use super::{hardware_thread, sync};
use crate::gpu::{self, ProgramWord, TeamArea};

/// The loop that the outermost team is running.
#[repr(C)]
pub(super) struct SharedLoop {
    units: Units,
    lower: u64,
    upper: u64,
    chunk: u64,
    /// The next ticket. It has 32 bits because NVIDIA's shared memory adds no wider word natively.
    tickets: ProgramWord,
    /// The thread for which the last unit is kept, or [`ANYONE`], or [`NO_ONE`] once it is taken.
    finisher: ProgramWord,
}

const ANYONE: u32 = u32::MAX;
const NO_ONE: u32 = ANYONE - 1;

/// Which units each ticket stands for.
#[derive(Clone, Copy)]
#[repr(C)]
struct Units {
    count: u32,
    /// This many rounds of tickets each share half of the units left. Later tickets are one unit.
    halvings: u16,
    /// The logarithm of the tickets in a round.
    round_bits: u16,
}

impl Units {
    /// Tickets pass the count by at most one for each thread, and must not wrap.
    const MOST_BITS: u32 = 31;

    #[inline]
    fn new(count: u32, guided: bool, threads: u32) -> Self {
        let round_bits = threads.next_power_of_two().trailing_zeros();
        let halvings = if guided { (count >> round_bits | 1).ilog2() } else { 0 };
        Self { count, halvings: halvings as u16, round_bits: round_bits as u16 }
    }

    /// The first unit of `ticket`.
    #[inline]
    fn first_of(self, ticket: u32) -> u32 {
        let round = (ticket >> self.round_bits).min(self.halvings.into());
        let (left, place) = (self.count >> round, ticket - (round << self.round_bits));
        let shared = || ((u64::from(left - left / 2) * u64::from(place)) >> self.round_bits) as u32;
        self.count - left + if round == self.halvings.into() { place } else { shared() }
    }

    /// The first unit of `ticket`, and the one after its last.
    #[inline]
    fn of(self, ticket: u32) -> (u32, u32) {
        match self.halvings {
            0 => (ticket, ticket + 1),
            _ => (self.first_of(ticket), self.first_of(ticket + 1)),
        }
    }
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
    const DEFAULT: Self = Self { kind: Self::STATIC, chunk: 1 };

    /// The team's setting.
    #[inline]
    pub fn current() -> Self {
        if !Context::current().has(Flag::ScheduleSet) {
            return Self::DEFAULT;
        }
        // SAFETY: the team's memory, written before the flag was set.
        unsafe { (*team()).run_schedule }
    }

    /// Makes this the team's setting.
    #[inline]
    pub fn install(self) {
        // SAFETY: the team's memory.
        unsafe { (*team()).run_schedule = self };
        Context::current().with(Flag::ScheduleSet, true).install();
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
        // SAFETY: the team's memory, between two barriers.
        unsafe { shared_loop().write(SharedLoop::new(context, kind, lower, upper, chunk)) };
    }
    sync::barrier();
    context.with(Flag::LoopPending, true).install();
}

impl SharedLoop {
    #[inline]
    fn new<T: Counter>(context: Context, kind: Kind, lower: T, upper: T, chunk: u64) -> Self {
        let (span, threads) = (upper.above(lower).into(), context.team_size());
        let (kind, chunk) = match kind.plain() {
            Kind::RUNTIME => RunSchedule::current().kind_and_chunk(),
            kind => (kind, chunk),
        };
        let chunk = match kind {
            _ if Kind::ORDERED.contains(&kind) || context.has(Flag::LoopPending) => u64::MAX,
            Kind::STATIC => span / u64::from(threads.max(1)) + 1,
            _ => chunk,
        };
        let chunk = chunk.max(1);
        // In a loop of too many chunks, a unit is several.
        let excess = u64::BITS - ((span / chunk) >> Units::MOST_BITS).leading_zeros();
        let count = if upper < lower { 0 } else { ((span / chunk) >> excess) as u32 + 1 };
        let finisher = match kernel::mode() {
            Mode::SPMD => schedule::finisher(upper.above(lower), threads),
            _ => ANYONE,
        };
        Self {
            units: Units::new(count, kind == Kind::GUIDED, threads),
            lower: lower.to_bits(),
            upper: upper.to_bits(),
            chunk: chunk << excess,
            tickets: ProgramWord::new(threads),
            finisher: ProgramWord::new(if count == 0 { NO_ONE } else { finisher }),
        }
    }

    /// Whether the caller, whose ticket is for `unit` and no earlier one, is to run the last unit.
    #[inline]
    fn claim_last(&self, unit: u32, thread: u32) -> bool {
        let finisher = self.finisher.load();
        if finisher == thread {
            self.finisher.store(NO_ONE);
        }
        finisher == thread || finisher == ANYONE && unit + 1 == self.units.count
    }
}

/// The caller's next chunk of the loop that it started last.
#[inline]
pub fn next<T: Counter>() -> Option<Chunk<T>> {
    let context = Context::current();
    let is_first = context.has(Flag::LoopPending);
    context.with(Flag::LoopPending, false).install();
    let chunk = |lower, upper, is_last| Chunk {
        lower: T::from_bits(lower),
        upper: T::from_bits(upper),
        is_last,
    };
    if context.level() != 1 {
        // SAFETY: the thread's own word.
        return is_first.then(|| chunk(0, unsafe { pending_upper().read() }, true));
    }
    // SAFETY: the team's memory, of which only atomic words change until the next loop's barrier.
    let shared = unsafe { &*shared_loop() };
    let thread = context.thread_number();
    // Read before the atomic, these arrive while it is under way.
    let SharedLoop { units, lower, chunk: size, .. } = *shared;
    let start_of = |unit: u32| lower.wrapping_add(size.wrapping_mul(unit.into()));
    // SAFETY: the word is in the team's memory.
    let ticket = if is_first { thread } else { unsafe { shared.tickets.increment_in_team() } };
    let (first, end) = units.of(ticket);
    if end < units.count {
        return Some(chunk(start_of(first), start_of(end).wrapping_sub(1), false));
    }
    let last = || chunk(start_of(units.count - 1), shared.upper, true);
    shared.claim_last(first, thread).then(last)
}

#[test]
fn guided_tickets_shrink_to_a_last_single_unit_and_leave_no_gap() {
    for count in [1, 2, 45, 127, 128, 129, 257, 3000, 1 << Units::MOST_BITS] {
        for threads in [1, 2, 45, 128, 1024] {
            let units = Units::new(count, true, threads);
            let (mut ticket, mut done, mut size) = (0, 0, count);
            while done < count {
                let (first, end) = units.of(ticket);
                assert!(first == done && first < end && end - first <= size + 1);
                (ticket, done, size) = (ticket + 1, end, end - first);
            }
            assert_eq!((done, size), (count, 1));
            assert!(ticket <= 66 * threads && units.of(0).1 <= count.div_ceil(threads));
        }
    }
}

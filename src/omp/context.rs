//! A thread's place in the nest of regions, and its own control variables.
//!
//! It is one word that only its thread touches. Where the optimiser sees a kernel whole, it
//! forwards each store to its loads, and the word and its shared memory vanish.

use super::{hardware_thread, hardware_threads};
use crate::gpu::{self, MAX_BLOCK_THREADS, TeamArea};

/// Bits 0 to 9: the block's threads that are not in the outermost parallel region, so that a region
/// of them all has a constant context. 10 to 19: the threads asked for by `omp_set_num_threads`, or
/// 0 for all. 20 to 25: the level. The rest: [`Flag`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Context(u32);

/// A fact about the thread's kernel or task.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Flag {
    /// The program has called `omp_set_schedule`, and so the team's memory holds a schedule.
    ScheduleSet = 1 << 26,
    /// The kernel is SPMD.
    Spmd = 1 << 27,
    /// The program has allowed no active parallel region.
    SerialOnly = 1 << 28,
    /// The thread is running an explicit task.
    ExplicitTask = 1 << 29,
    /// That task is final.
    FinalTask = 1 << 30,
    /// The thread has yet to fetch its first chunk of a dynamic loop. Set before a loop starts, it
    /// says that the loop is one chunk.
    LoopPending = 1 << 31,
}

#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    most: u32,
}

const ABSENT: Field = Field { shift: 0, most: MAX_BLOCK_THREADS as u32 - 1 };
const REQUEST: Field = Field { shift: 10, ..ABSENT };
const LEVEL: Field = Field { shift: 20, most: 63 };

#[inline]
fn place() -> *mut Context {
    gpu::team_memory(TeamArea::Contexts).cast::<Context>().wrapping_add(hardware_thread() as usize)
}

impl Context {
    /// The context at the start of a kernel.
    #[inline]
    pub fn initial(spmd: bool) -> Self {
        Self(0).with(Flag::Spmd, spmd)
    }

    /// The calling thread's context.
    #[inline]
    pub fn current() -> Self {
        // SAFETY: the thread's own word, and any bits are valid.
        unsafe { place().read() }
    }

    /// Makes this the calling thread's context.
    #[inline]
    pub fn install(self) {
        // SAFETY: the thread's own word.
        unsafe { place().write(self) }
    }

    #[inline]
    fn get(self, field: Field) -> u32 {
        self.0 >> field.shift & field.most
    }

    #[inline]
    fn set(self, field: Field, value: u32) -> Self {
        Self(self.0 & !(field.most << field.shift) | (value & field.most) << field.shift)
    }

    /// Whether `flag` is set.
    #[inline]
    pub fn has(self, flag: Flag) -> bool {
        self.0 & flag as u32 != 0
    }

    /// This context with `flag` set or cleared.
    #[inline]
    pub fn with(self, flag: Flag, set: bool) -> Self {
        Self(if set { self.0 | flag as u32 } else { self.0 & !(flag as u32) })
    }

    /// The parallel regions around the thread. It stops counting at 63.
    #[inline]
    pub fn level(self) -> u32 {
        self.get(LEVEL)
    }

    /// The context inside an outermost parallel region of `threads`.
    #[inline]
    pub fn in_team(self, threads: u32) -> Self {
        self.in_implicit_task().set(LEVEL, 1).set(ABSENT, hardware_threads() - threads)
    }

    #[inline]
    fn in_implicit_task(self) -> Self {
        self.with(Flag::ExplicitTask, false).with(Flag::FinalTask, false)
    }

    /// This context, which is a worker's, in a form whose mode and level the optimiser can see.
    #[inline]
    pub fn of_worker(self) -> Self {
        self.with(Flag::Spmd, false).with(Flag::LoopPending, false).set(LEVEL, 1)
    }

    /// The context inside a parallel region that the thread runs alone.
    #[inline]
    pub fn in_serial_region(self) -> Self {
        match self.level() {
            0 => self.in_team(1),
            level => self.in_implicit_task().set(LEVEL, (level + 1).min(LEVEL.most)),
        }
    }

    /// Undoes the level of [`Self::in_serial_region`], for callers that cannot keep the old context.
    #[inline]
    pub fn after_serial_region(self) -> Self {
        if self.level() == LEVEL.most {
            gpu::stop(
                "parallel regions are nested # deep, which is the limit",
                [LEVEL.most.into(), 0, 0],
            );
        }
        self.set(LEVEL, self.level() - 1)
    }

    /// The size of the team at `level`, which is at most the thread's own.
    #[inline]
    pub fn team_size_at(self, level: u32) -> u32 {
        if level == 1 { hardware_threads() - self.get(ABSENT) } else { 1 }
    }

    /// The number of the thread's ancestor at `level`, which is at most the thread's own.
    #[inline]
    pub fn thread_number_at(self, level: u32) -> u32 {
        // A generic kernel's main thread, which is not thread 0 of its block, runs regions of one.
        let numbered = self.has(Flag::Spmd) || self.team_size_at(1) != 1;
        if level == 1 && numbered { hardware_thread() } else { 0 }
    }

    /// The size of the innermost team.
    #[inline]
    pub fn team_size(self) -> u32 {
        self.team_size_at(self.level())
    }

    /// The thread's number in the innermost team.
    #[inline]
    pub fn thread_number(self) -> u32 {
        self.thread_number_at(self.level())
    }

    /// Whether a region around the thread has more than one thread.
    #[inline]
    pub fn in_active_region(self) -> bool {
        self.level() != 0 && self.team_size_at(1) != 1
    }

    /// Whether the innermost team is the whole block.
    #[inline]
    pub fn team_is_block(self) -> bool {
        self.has(Flag::Spmd) && self.level() == 1 && self.get(ABSENT) == 0
    }

    /// The threads that a parallel region can have. A generic kernel keeps a warp for its main thread.
    #[inline]
    pub fn thread_limit(self) -> u32 {
        match self.has(Flag::Spmd) {
            true => hardware_threads(),
            false => hardware_threads().saturating_sub(gpu::warp_width()).max(1),
        }
    }

    /// The threads that a parallel region without `num_threads` asks for.
    #[inline]
    pub fn max_threads(self) -> u32 {
        match self.get(REQUEST) {
            0 => self.thread_limit(),
            request => request,
        }
    }

    /// This context after `omp_set_num_threads(threads)`.
    #[inline]
    pub fn requesting(self, threads: u32) -> Self {
        self.set(REQUEST, if threads <= REQUEST.most { threads } else { 0 })
    }
}

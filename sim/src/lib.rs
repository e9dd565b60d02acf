//! Runs warpstack's device code on a CPU, with each GPU lane as a coroutine.
//!
//! A seed picks every interleaving, so a run on one core replays exactly.

mod block;
mod grid;
mod machine;
mod shared;
mod stacks;
mod valgrind;
mod warp;

use grid::Grid;
use std::fmt;
use warpstack::gpu::cpu::Extents;

/// How the lanes of one warp may run relative to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduling {
    /// As on NVIDIA GPUs: lanes split and meet at will, and any of them can overtake another.
    Independent,
    /// As on AMD GPUs: lanes stay together where they can, and one that spins holds up its warp.
    Lockstep,
}

/// One launch of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The blocks in the grid.
    pub blocks: u32,
    /// The threads in a block.
    pub threads: u32,
    /// The blocks that a core interleaves. Each later one inherits an earlier one's shared memory.
    pub resident_blocks: u32,
    /// The lanes in a warp: a power of two up to 64.
    pub warp_width: u32,
    /// How lanes take turns.
    pub scheduling: Scheduling,
    /// Picks the interleaving.
    pub seed: u64,
}

/// What a launch runs.
///
/// # Safety
/// The shared variables are writable, and belong to the calling thread for as long as it lives.
pub unsafe trait Kernel {
    /// Runs the kernel on the current lane.
    fn run_thread(&self);
    /// The calling core's copies of the variables that the kernel keeps in shared memory.
    fn shared_variables(&self) -> Vec<*mut [u8]> {
        Vec::new()
    }
    /// The size of the shared memory that the launch chose.
    fn dynamic_shared_bytes(&self) -> usize {
        0
    }
    /// The launch's sizes, if it has several dimensions.
    fn extents(&self) -> Option<Extents> {
        None
    }
    /// What the host library wrote about the device.
    fn device_environment(&self) -> Option<*const u64> {
        None
    }
    /// Where the current lane is in the kernel's source. It is asked after a deadlock.
    fn locate(&self) -> Option<String> {
        None
    }
}

// SAFETY: it has no shared variables.
unsafe impl<F: Fn()> Kernel for F {
    fn run_thread(&self) {
        self();
    }
}

/// Why a kernel did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A thread stopped it, with this message.
    Stopped(String),
    /// No lane could go on. The text says where each waits.
    Deadlock(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stopped(message) => write!(out, "{message}"),
            Self::Deadlock(places) => write!(out, "deadlock:\n{places}"),
        }
    }
}

impl std::error::Error for Failure {}

impl Launch {
    /// A launch on warps of 32 independent lanes.
    pub fn new(blocks: u32, threads: u32) -> Self {
        Self {
            blocks,
            threads,
            resident_blocks: 4,
            warp_width: 32,
            scheduling: Scheduling::Independent,
            seed: 0,
        }
    }

    /// This launch with each of `seeds` seeds, at both widths, under both kinds of scheduling.
    pub fn variations(self, seeds: u64) -> impl Iterator<Item = Self> {
        let machines = [32, 64]
            .map(|width| [Scheduling::Independent, Scheduling::Lockstep].map(|kind| (width, kind)));
        let seeded = move |(warp_width, scheduling)| {
            (0..seeds).map(move |seed| Self { warp_width, scheduling, seed, ..self })
        };
        machines.into_iter().flatten().flat_map(seeded)
    }

    /// Runs `kernel` on every thread. A panic in it passes to the caller.
    pub fn run(self, kernel: impl Fn()) -> Result<(), Failure> {
        let grid = Grid::new(self.blocks, 1);
        machine::run(self, &grid, 0, &kernel);
        grid.outcome()
    }

    /// Runs `kernel` with its blocks spread over `cores` threads, of which the caller is one.
    ///
    /// With more than one, the system's timing decides what blocks on different cores see of each
    /// other, so the seed does not replay the run.
    pub fn run_on_cores(self, cores: u32, kernel: &(impl Kernel + Sync)) -> Result<(), Failure> {
        let cores = cores.min(self.blocks).max(1);
        let grid = Grid::new(self.blocks, cores);
        std::thread::scope(|scope| {
            let grid = &grid;
            for core in 1..cores {
                scope.spawn(move || machine::run(self, grid, core, kernel));
            }
            machine::run(self, grid, 0, kernel);
        });
        grid.outcome()
    }
}

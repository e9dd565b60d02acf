//! What the CPU back end asks of a simulator.

use crate::gpu::{Lanes, TeamArea};
use core::ops::Range;
use core::panic::Location;
use std::string::String;

/// Where a lane stands in its launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The lanes in a warp, 1 to 64.
    pub warp_width: u32,
    /// The thread's index in its block.
    pub thread: u32,
    /// The threads in a block.
    pub block_threads: u32,
    /// The block's index.
    pub block: u32,
    /// The blocks in the grid.
    pub grid_blocks: u32,
    /// Differs between launches.
    pub launch: u32,
    /// The multiprocessor that runs the block.
    pub multiprocessor: u32,
}

/// The sizes of a launch along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extents {
    /// In threads.
    pub block: [u32; 3],
    /// In blocks.
    pub grid: [u32; 3],
}

impl Extents {
    /// Those of a launch with one dimension.
    pub fn flat(place: Place) -> Self {
        Self { block: [place.block_threads, 1, 1], grid: [place.grid_blocks, 1, 1] }
    }
}

/// Whom a barrier waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// Every running thread of the block.
    Block,
    /// Every lane of this many warps.
    Warps(u32),
}

/// What a simulator supplies. Each method speaks of the lane that is running.
///
/// The defaults suit a block of one thread.
pub trait Machine {
    /// The lane's place.
    fn place(&self) -> Place;
    /// The launch's sizes.
    fn extents(&self) -> Extents {
        Extents::flat(self.place())
    }
    /// The block's shared memory.
    fn team_memory(&self) -> *mut TeamMemory;
    /// Called in each turn of a loop that waits for another thread.
    fn pause(&self);
    /// Called when the lane has done what another may be spinning for.
    fn progress(&self) {}
    /// Ends the kernel.
    fn stop(&self, message: String) -> !;
    /// Called before every atomic operation: the points where other threads can be seen to run.
    fn step(&self) {}
    /// The lanes that execute the call at `site` together.
    fn active_lanes(&self, _site: &'static Location<'static>) -> Lanes {
        Lanes(1)
    }
    /// Waits for `lanes`, then shows `read` the value that each lane of the warp passed.
    fn exchange(&self, _lanes: Lanes, value: u64, read: &mut dyn FnMut(&[u64])) {
        read(&[value]);
    }
    /// The shared memory whose size the launch chose.
    fn dynamic_team_memory(&self) -> *mut u8 {
        core::ptr::null_mut()
    }
    /// What the host library wrote about the device.
    fn device_environment(&self) -> Option<*const u64> {
        None
    }
    /// Waits at a barrier.
    fn barrier(&self, _barrier: Barrier) {}
    /// Tells a memory checker whether the program may touch `bytes`.
    fn set_accessible(&self, _bytes: Range<*mut u8>, _accessible: bool) {}
}

/// One block's shared memory: every [`TeamArea`].
#[repr(align(128))]
pub struct TeamMemory(pub [[u8; TeamArea::Loops.bytes()]; 5]);

impl TeamMemory {
    /// Memory with `byte` everywhere.
    pub const fn filled(byte: u8) -> Self {
        Self([[byte; TeamArea::Loops.bytes()]; 5])
    }
}

//! What an OpenMP kernel needs besides memory.
//!
//! A block is a team. In an *SPMD* kernel all threads run the sequential code; in a *generic* one
//! the *main thread* runs it while *workers* wait for parallel regions. Only the outermost parallel
//! region has more than one thread.

pub mod allocator;
pub mod complex;
pub mod context;
pub mod copy_private;
pub mod device;
pub mod dispatch;
pub mod kernel;
pub mod nest_lock;
mod outlined;
pub mod parallel;
pub mod reduction;
pub mod schedule;
pub mod sync;
pub mod task;
mod team;
pub mod team_frame;

use crate::gpu::{self, Axis};

/// The caller's number in its block. OpenMP launches have one dimension.
#[inline]
pub fn hardware_thread() -> u32 {
    gpu::thread_id(Axis::X)
}

/// The threads in the block.
#[inline]
pub fn hardware_threads() -> u32 {
    gpu::block_size(Axis::X)
}

/// The team's number.
#[inline]
pub fn team_number() -> u32 {
    gpu::block_id(Axis::X)
}

/// How many teams there are.
#[inline]
pub fn teams() -> u32 {
    gpu::grid_size(Axis::X)
}

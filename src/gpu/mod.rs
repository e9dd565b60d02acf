//! The only layer that knows a target: lanes, scoped atomics, team memory, barriers and stopping.

mod atomic;
mod lanes;
mod message;
#[cfg(gpu)]
mod variables;

#[cfg(target_arch = "amdgpu")]
mod amdgpu;
#[cfg(target_arch = "amdgpu")]
use amdgpu as backend;
#[cfg(not(gpu))]
pub mod cpu;
#[cfg(not(gpu))]
use cpu as backend;
#[cfg(target_arch = "nvptx64")]
mod nvptx;
#[cfg(target_arch = "nvptx64")]
use nvptx as backend;

pub use atomic::{DeviceWord, HostWord, ProgramWord, TeamWord};
pub use backend::{HAS_HOST_LIBRARY, private_bytes_from, warn};
pub use backend::{
    assertion_failed, barrier, block_id, block_size, converged_barrier, device_environment,
    device_fence, dynamic_team_memory, grid_size, has_warps_barrier, lane, launch_id,
    multiprocessor, nanoseconds, pause, stop, system_fence, team_memory, thread_id, warp_seat,
    warp_width, warps_barrier,
};
pub use lanes::Lanes;
pub use message::Notice;
#[cfg(target_arch = "nvptx64")]
pub use nvptx::{as_divergent, as_global, read_unchanging, runs_at_exit};

/// The most threads that a block can have.
pub const MAX_BLOCK_THREADS: usize = 1024;

/// A separate piece of a block's shared memory. A kernel pays only for the areas that it reaches.
///
/// Each is aligned to 128 bytes, and starts with whatever an earlier block left there.
#[derive(Clone, Copy, Debug)]
pub enum TeamArea {
    /// Every warp's stack state and root slot.
    Stack,
    /// The OpenMP team's state.
    Team,
    /// The variables that a team's main thread shares with its workers.
    Arguments,
    /// Every thread's OpenMP context.
    Contexts,
    /// The dynamic loop that each thread is about to run alone.
    Loops,
}

impl TeamArea {
    /// The area's size, which `variables.ll` repeats.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Stack | Self::Contexts => 4096,
            Self::Team => 128,
            Self::Arguments => 256,
            Self::Loops => 8192,
        }
    }
}

/// A dimension of a block or of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Axis {
    X,
    Y,
    Z,
}

/// The caller's place in its block, with the dimensions flattened as warps are formed.
#[inline]
pub fn thread_index() -> u32 {
    let row = thread_id(Axis::Z) * block_size(Axis::Y) + thread_id(Axis::Y);
    row * block_size(Axis::X) + thread_id(Axis::X)
}

/// The threads in the block.
#[inline]
pub fn block_threads() -> u32 {
    block_size(Axis::X) * block_size(Axis::Y) * block_size(Axis::Z)
}

/// A value that tells this block from the others of this launch and of other launches.
#[inline]
pub fn block_identity() -> u64 {
    let plane = block_id(Axis::Z) << 16 | block_id(Axis::Y);
    let block = u64::from(plane) << 32 | u64::from(block_id(Axis::X));
    launch_id().wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ block
}

/// The warp that holds a block's thread number `thread`.
#[inline]
pub fn warp_of(thread: u32) -> u32 {
    thread >> warp_width().trailing_zeros()
}

/// Reads a word of device memory that no kernel writes.
#[cfg(not(target_arch = "nvptx64"))]
#[inline]
pub fn read_unchanging(word: &usize) -> usize {
    *word
}

/// `condition`, as that of a branch after which the lanes must run together again.
#[cfg(not(target_arch = "nvptx64"))]
#[inline]
pub fn as_divergent(condition: bool) -> bool {
    condition
}

/// `pointer`, which is to global memory, in a form that shows it.
#[cfg(not(target_arch = "nvptx64"))]
#[inline]
pub fn as_global(pointer: *mut u8) -> *mut u8 {
    pointer
}

/// Whether each thread that can get here calls the hook before it exits.
#[cfg(not(target_arch = "nvptx64"))]
#[inline]
pub fn runs_at_exit(_hook: extern "C" fn()) -> bool {
    false
}

/// A word with its lowest `count` bits set. `count` may exceed 64.
#[inline]
pub const fn low_bits(count: u32) -> u64 {
    if count >= 64 { !0 } else { (1 << count) - 1 }
}

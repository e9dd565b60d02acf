//! The back end for AMD GPUs. One bitcode serves waves of 64 and of 32 lanes.
//!
//! A wave's lanes run in lockstep, so the lanes of a collective are already together, perhaps with
//! others that are in collectives of their own. Like the NVIDIA back end, this is right only as
//! `cargo xtask dist` builds it, with `convergent` added.

mod atomic;
mod stop;

pub use super::variables::*;
pub use atomic::*;
pub use stop::{assertion_failed, stop, warn};

use super::{Axis, Lanes};

#[allow(improper_ctypes)]
unsafe extern "C" {
    #[link_name = "llvm.amdgcn.wavefrontsize"]
    safe fn wavefrontsize() -> u32;
    #[link_name = "llvm.amdgcn.mbcnt.lo"]
    safe fn count_low_lanes_below(mask: u32, start: u32) -> u32;
    #[link_name = "llvm.amdgcn.mbcnt.hi"]
    safe fn count_high_lanes_below(mask: u32, start: u32) -> u32;
    #[link_name = "llvm.amdgcn.ballot.i64"]
    safe fn vote(vote: bool) -> u64;
    #[link_name = "llvm.amdgcn.ds.bpermute"]
    safe fn permute(source_in_bytes: u32, value: u32) -> u32;
    #[link_name = "llvm.amdgcn.readlane.i64"]
    safe fn read_lane(value: u64, source: u32) -> u64;
    #[link_name = "llvm.amdgcn.is.private"]
    safe fn is_private(address: *const u8) -> bool;
    #[link_name = "llvm.amdgcn.dispatch.id"]
    safe fn dispatch_id() -> u64;
    #[link_name = "llvm.amdgcn.s.sleep"]
    safe fn sleep(units_of_64_cycles: u32);
    #[link_name = "llvm.readsteadycounter"]
    safe fn steady_counter() -> u64;

    safe fn amdgpu_block_size(axis: u32) -> u32;
    safe fn amdgpu_grid_size(axis: u32) -> u32;
    safe fn amdgpu_packet_address() -> u64;
    safe fn amdgpu_barrier();
    safe fn amdgpu_wave_barrier();
}

/// Whether the host library can map memory for this target's kernels.
pub const HAS_HOST_LIBRARY: bool = false;

/// An integer with a bit for each lane.
pub(super) type LaneBits = u64;

/// The lanes in a warp. It becomes a constant when a program is linked.
#[inline]
pub fn warp_width() -> u32 {
    if wavefrontsize() == 64 { 64 } else { 32 }
}

/// The caller's place in its warp.
#[inline]
pub fn lane() -> u32 {
    let low = count_low_lanes_below(!0, 0);
    (if warp_width() == 64 { count_high_lanes_below(!0, low) } else { low }) % 64
}

macro_rules! by_axis {
    ($register:literal, $axis:expr) => {{
        unsafe extern "C" {
            #[link_name = concat!("llvm.amdgcn.", $register, ".id.x")]
            safe fn x() -> u32;
            #[link_name = concat!("llvm.amdgcn.", $register, ".id.y")]
            safe fn y() -> u32;
            #[link_name = concat!("llvm.amdgcn.", $register, ".id.z")]
            safe fn z() -> u32;
        }
        match $axis {
            Axis::X => x(),
            Axis::Y => y(),
            Axis::Z => z(),
        }
    }};
}

/// The caller's place in its block.
#[inline]
pub fn thread_id(axis: Axis) -> u32 {
    by_axis!("workitem", axis)
}

/// The block's place in the grid.
#[inline]
pub fn block_id(axis: Axis) -> u32 {
    by_axis!("workgroup", axis)
}

/// The threads in the block.
#[inline]
pub fn block_size(axis: Axis) -> u32 {
    amdgpu_block_size(axis as u32)
}

/// The blocks in the grid.
#[inline]
pub fn grid_size(axis: Axis) -> u32 {
    amdgpu_grid_size(axis as u32)
}

/// A number that differs between launches. Each queue counts its own, in packets of its own.
#[inline]
pub fn launch_id() -> u64 {
    dispatch_id() ^ amdgpu_packet_address() << 10
}

/// A hint that spreads warps out. The register that names the multiprocessor differs between
/// generations, so the block stands in for it.
#[inline]
pub fn multiprocessor() -> u32 {
    block_id(Axis::X)
}

/// A hint that tells apart the warps with one [`multiprocessor`].
#[inline]
pub fn warp_seat() -> u32 {
    super::warp_of(super::thread_index())
}

/// The time on a clock that the whole device shares.
#[inline]
pub fn nanoseconds() -> u64 {
    // SAFETY: the environment's third word, which the host sets to the counter's rate in hertz.
    let rate = unsafe { device_environment().add(2).read() }.max(1);
    let ticks = steady_counter();
    ticks / rate * 1_000_000_000 + ticks % rate * 1_000_000_000 / rate
}

/// Lets other warps run. Every loop that waits calls it.
#[inline]
pub fn pause() {
    sleep(2);
}

/// Waits for all of the block's running threads, which must all make this very call.
#[inline]
pub fn converged_barrier() {
    barrier();
}

/// Waits for all of the block's running threads. Warps may call from different places.
#[inline]
pub fn barrier() {
    amdgpu_barrier();
}

/// A block's only barrier counts all of its warps.
#[inline]
pub fn has_warps_barrier() -> bool {
    false
}

/// Stops the kernel, because there is none.
#[inline]
pub fn warps_barrier(_warps: u32) {
    stop("this GPU has no barrier for some of a block's warps", [0; 3])
}

#[inline]
pub(super) fn active_lanes() -> Lanes {
    Lanes(vote(true))
}

#[inline]
pub(super) fn sync(_lanes: Lanes) {
    amdgpu_wave_barrier();
}

#[inline]
pub(super) fn ballot(lanes: Lanes, in_favour: bool) -> Lanes {
    Lanes(vote(in_favour) & lanes.0)
}

#[inline]
pub(super) fn shuffle(_lanes: Lanes, value: u32, source: u32) -> u32 {
    permute(source * 4, value)
}

#[inline]
pub(super) fn shuffle_down(value: u32, offset: u32) -> u32 {
    permute(((lane() + offset) & (warp_width() - 1)) * 4, value)
}

#[inline]
pub(super) fn matching(lanes: Lanes, key: u64) -> Lanes {
    // Every lane takes every round, so that the loop is uniform and each vote is the whole wave's.
    let (mut unmatched, mut peers) = (vote(true), 0);
    while unmatched != 0 {
        let matches = key == read_lane(key, unmatched.trailing_zeros());
        let voters = vote(matches);
        peers = if matches { voters } else { peers };
        unmatched &= !voters;
    }
    Lanes(peers & lanes.0)
}

/// The most bytes that an object at `address` can have if it is on the caller's hardware stack,
/// which no other thread can reach. Zero for any other address.
#[inline]
pub fn private_bytes_from(address: *const u8) -> usize {
    const LARGEST_STACK: usize = 128 << 10;
    if is_private(address) { LARGEST_STACK } else { 0 }
}

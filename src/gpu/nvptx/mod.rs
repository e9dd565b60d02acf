//! The back end for NVIDIA GPUs, sm_70 and later.
//!
//! rustc marks nothing `convergent`, so this code is right only as `cargo xtask dist` builds it:
//! that adds the attribute before any LLVM pass runs.

mod atomic;
mod stop;

pub use super::variables::*;
pub use atomic::*;
pub use stop::{assertion_failed, stop, warn};

use super::{Axis, Lanes};
use core::arch::asm;

#[allow(improper_ctypes)]
unsafe extern "C" {
    #[link_name = "llvm.nvvm.activemask"]
    safe fn activemask() -> u32;
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    safe fn bar_warp_sync(mask: u32);
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    safe fn vote_ballot(mask: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    safe fn shfl_idx(mask: u32, value: u32, source: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.down.i32"]
    safe fn shfl_down(mask: u32, value: u32, offset: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.match.any.sync.i64"]
    safe fn match_any(mask: u32, key: u64) -> u32;
}

unsafe extern "C" {
    /// `pointer`, which is to global memory, in a form that shows it. Loads through it can then pass
    /// stores to shared memory.
    #[link_name = "nvptx_as_global"]
    pub safe fn as_global(pointer: *mut u8) -> *mut u8;
}

macro_rules! special_register {
    ($($name:literal),+) => {{
        unsafe extern "C" {
            #[link_name = concat!("llvm.nvvm.read.ptx.sreg.", $($name),+)]
            safe fn read() -> u32;
        }
        read()
    }};
}

/// Whether the host library can map memory for this target's kernels.
pub const HAS_HOST_LIBRARY: bool = true;

/// An integer with a bit for each lane.
pub(super) type LaneBits = u32;

/// The lanes in a warp.
#[inline]
pub fn warp_width() -> u32 {
    32
}

/// The caller's place in its warp.
#[inline]
pub fn lane() -> u32 {
    special_register!("laneid") % 32
}

macro_rules! by_axis {
    ($($(#[$doc:meta])* $name:ident => $register:literal;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(axis: Axis) -> u32 {
            match axis {
                Axis::X => special_register!($register, ".x"),
                Axis::Y => special_register!($register, ".y"),
                Axis::Z => special_register!($register, ".z"),
            }
        }
    )*};
}

by_axis! {
    /// The caller's place in its block.
    thread_id => "tid";
    /// The threads in the block.
    block_size => "ntid";
    /// The block's place in the grid.
    block_id => "ctaid";
    /// The blocks in the grid.
    grid_size => "nctaid";
}

/// A number that differs between launches.
#[inline]
pub fn launch_id() -> u64 {
    let launch;
    // SAFETY: reads a register that is constant for the kernel.
    unsafe { asm!("mov.u64 {}, %gridid;", out(reg64) launch, options(pure, nomem, nostack)) };
    launch
}

/// The multiprocessor that the caller runs on. Preemption can change it, so it is only a hint.
#[inline]
pub fn multiprocessor() -> u32 {
    special_register!("smid")
}

/// The warp's place on its multiprocessor. Preemption can change it, so it is only a hint.
#[inline]
pub fn warp_seat() -> u32 {
    special_register!("warpid")
}

/// The time on a clock that the whole device shares.
#[inline]
pub fn nanoseconds() -> u64 {
    let now;
    // SAFETY: reads a register.
    unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) now, options(nostack)) };
    now
}

/// Reads a word of device memory that no kernel writes. A plain load would be repeated after every
/// atomic operation.
#[inline]
#[expect(clippy::pointers_in_nomem_asm_block, reason = "no store can change what it reads")]
pub fn read_unchanging(word: &usize) -> usize {
    let value;
    // SAFETY: the reference is valid, and the word is constant for the kernel.
    unsafe {
        asm!(
            "{{ .reg .b64 at; cvta.to.global.u64 at, {1}; ld.global.nc.u64 {0}, [at]; }}",
            out(reg64) value, in(reg64) word, options(pure, nomem, nostack),
        )
    };
    value
}

/// `condition`, as that of a branch after which the lanes must run together again. Each arm that
/// they take together ends with their [`Lanes::sync`].
///
/// A lane that waits on memory lets the others run ahead, and they stay apart even after a sync.
/// They join only at the end of a branch that `ptxas` thinks may differ between lanes.
#[inline]
pub fn as_divergent(condition: bool) -> bool {
    own_bit_if(condition) != 0
}

/// The caller's bit of a lane mask, or 0, in a form that neither LLVM nor `ptxas` sees through.
#[inline]
fn own_bit_if(condition: bool) -> u32 {
    let own_bit: u32;
    // SAFETY: reads a register that is constant for the thread.
    unsafe {
        asm!(
            "{{ .reg .b32 own; mov.u32 own, %lanemask_eq; and.b32 {}, own, {}; }}",
            out(reg32) own_bit, in(reg32) u32::from(condition).wrapping_neg(),
            options(pure, nomem, nostack),
        )
    };
    own_bit
}

/// Whether each thread that can get here calls `hook` before it exits.
///
/// Only the link can tell. `cli/src/exit_hook.rs` adds the calls, and changes the answer.
#[inline]
pub fn runs_at_exit(hook: extern "C" fn()) -> bool {
    let answer: u32;
    // SAFETY: sets a register.
    unsafe {
        asm!("mov.u32 {}, 0; // runs at exit", out(reg32) answer, options(pure, nomem, nostack))
    };
    // This call never runs. It keeps the hook in the image.
    if answer > 1 {
        hook();
    }
    answer != 0
}

/// Lets other lanes and warps run. Every loop that waits calls it.
#[inline]
pub fn pause() {
    // SAFETY: only suspends the caller.
    unsafe { asm!("nanosleep.u32 64;", options(nostack)) }
}

/// Waits for all of the block's running threads, which must all make this very call.
#[inline]
pub fn converged_barrier() {
    // SAFETY: only suspends the caller.
    unsafe { core::arch::nvptx::_syncthreads() }
}

/// Waits for all of the block's running threads, which may call from different places.
#[inline]
pub fn barrier() {
    // SAFETY: only suspends the caller.
    unsafe { asm!("barrier.sync 1;", options(nostack)) }
}

/// Whether there is a [`warps_barrier`].
#[inline]
pub fn has_warps_barrier() -> bool {
    true
}

/// Waits for all lanes of `warps` warps, while other warps may wait in [`barrier`].
#[inline]
pub fn warps_barrier(warps: u32) {
    // SAFETY: only suspends the caller.
    unsafe { asm!("barrier.sync 2, {};", in(reg32) warps * 32, options(nostack)) };
}

/// `ptxas` takes a plain `activemask` to be the same in all lanes that run together later, and then
/// checks a collective against one lane's copy. But groups that read different masks can merge. A
/// part of one then skips its sync, and the rest wait for good. The caller's own bit changes no
/// value, and makes `ptxas` check each lane's.
#[inline]
pub(super) fn active_lanes() -> Lanes {
    Lanes((activemask() | own_bit_if(true)).into())
}

#[inline]
pub(super) fn sync(lanes: Lanes) {
    bar_warp_sync(lanes.0 as u32);
}

#[inline]
pub(super) fn ballot(lanes: Lanes, vote: bool) -> Lanes {
    Lanes(vote_ballot(lanes.0 as u32, vote).into())
}

#[inline]
pub(super) fn shuffle(lanes: Lanes, value: u32, source: u32) -> u32 {
    shfl_idx(lanes.0 as u32, value, source, 31)
}

#[inline]
pub(super) fn shuffle_down(value: u32, offset: u32) -> u32 {
    shfl_down(u32::MAX, value, offset, 31)
}

#[inline]
pub(super) fn matching(lanes: Lanes, key: u64) -> Lanes {
    Lanes(match_any(lanes.0 as u32, key).into())
}

/// The most bytes that an object at `address` can have if it is on the caller's hardware stack,
/// which no other thread can reach. Zero for any other address.
#[inline]
pub fn private_bytes_from(address: *const u8) -> usize {
    /// A stack lies at the end of a window of addresses, and has a limit of its own.
    const WINDOW: usize = 16 << 20;
    const LARGEST_STACK: usize = 512 << 10;
    let offset: usize;
    // SAFETY: only converts an address.
    unsafe {
        asm!(
            "{{ .reg .pred private; isspacep.local private, {1}; cvta.to.local.u64 {0}, {1};
                selp.b64 {0}, {0}, {2}, private; }}",
            out(reg64) offset, in(reg64) address, const WINDOW, options(nostack),
        )
    };
    WINDOW.wrapping_sub(offset).min(LARGEST_STACK)
}

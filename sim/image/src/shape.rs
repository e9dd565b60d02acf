//! How many teams and threads a launch gets.

use crate::host::Request;
use warpstack::gpu::MAX_BLOCK_THREADS;
use warpstack::gpu::cpu::Extents;

/// The warp of the GPU that kernels are compiled for.
pub const COMPILED_WARP_WIDTH: u32 = 32;
/// What a launch gets without a clause.
const DEFAULT_THREADS: u32 = 128;
const DEFAULT_TEAMS: u32 = 3200;

const GENERIC: u8 = 1;
const SPMD: u8 = 2;

/// The start of what the compiler records about a kernel. A bare kernel has none.
#[repr(C)]
pub struct Environment {
    flags: [u8; 2],
    /// [`GENERIC`], [`SPMD`], or both for a generic kernel that was optimised into an SPMD one.
    mode: u8,
    least_threads: i32,
    most_threads: i32,
}

/// A clause's value, which is absent unless it is positive.
fn given(value: u32) -> Option<u32> {
    (value as i32 > 0).then_some(value)
}

impl Environment {
    fn threads(&self, clause: Option<u32>, warp_width: u32) -> u32 {
        let most = given(self.most_threads as u32).unwrap_or(u32::MAX);
        let main_warp = if self.mode == GENERIC { COMPILED_WARP_WIDTH } else { 0 };
        let threads = clause.map_or(DEFAULT_THREADS, |threads| threads + main_warp).min(most);
        // The main thread's warp is as wide as any other, and that must not cost workers.
        let widening =
            if main_warp != 0 && threads > main_warp { warp_width - main_warp } else { 0 };
        (threads + widening).min(MAX_BLOCK_THREADS as u32)
    }

    fn teams(&self, trip_count: u64, threads: u32) -> u32 {
        let per_team = if self.mode == SPMD { threads } else { 1 };
        match trip_count {
            0 => DEFAULT_TEAMS,
            _ => trip_count.div_ceil(per_team.into()).min(DEFAULT_TEAMS.into()) as u32,
        }
    }
}

/// The sizes of the launch that `request` asks for.
pub fn extents(request: &Request, kernel: Option<&Environment>, warp_width: u32) -> Extents {
    let Some(kernel) = kernel else {
        let sizes = |clause: [u32; 3]| clause.map(|size| given(size).unwrap_or(1));
        return Extents { block: sizes(request.threads), grid: sizes(request.teams) };
    };
    let threads = kernel.threads(given(request.threads[0]), warp_width);
    let teams = match request.teams[0] {
        0 => kernel.teams(request.trip_count, threads),
        clause => given(clause).unwrap_or(1),
    };
    Extents { block: [threads, 1, 1], grid: [teams, 1, 1] }
}

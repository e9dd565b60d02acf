//! The routines of `ompx.h`, and LLVM's other extensions. They need no kernel start-up.

use crate::gpu::{self, Axis, Lanes};

fn axis(dimension: i32) -> Axis {
    match dimension {
        0 => Axis::X,
        1 => Axis::Y,
        _ => Axis::Z,
    }
}

/// The lane `delta` above the caller in its segment of `width` lanes, or else the caller.
fn lane_above(delta: u32, width: u32) -> u32 {
    let within = gpu::lane() & width.wrapping_sub(1);
    gpu::lane() + if delta < width - within { delta } else { 0 }
}

device_entries! {
    fn ompx_thread_id(dimension: i32) -> u32 { gpu::thread_id(axis(dimension)) }
    fn ompx_block_dim(dimension: i32) -> u32 { gpu::block_size(axis(dimension)) }
    fn ompx_block_id(dimension: i32) -> u32 { gpu::block_id(axis(dimension)) }
    fn ompx_grid_dim(dimension: i32) -> u32 { gpu::grid_size(axis(dimension)) }

    // A barrier orders the block's memory as strongly as any ordering asks.
    fn ompx_sync_block(_ordering: i32) { gpu::converged_barrier() }
    fn ompx_sync_block_acq_rel() { gpu::converged_barrier() }
    fn ompx_sync_block_divergent(_ordering: i32) { gpu::barrier() }

    fn ompx_ballot_sync(lanes: Lanes, vote: i32) -> Lanes { lanes.ballot(vote != 0) }

    fn ompx_shfl_down_sync_i(lanes: Lanes, value: u32, delta: u32, width: u32) -> u32 {
        lanes.shuffle(value, lane_above(delta, width))
    }

    fn ompx_shfl_down_sync_f(lanes: Lanes, value: f32, delta: u32, width: u32) -> f32 {
        f32::from_bits(lanes.shuffle(value.to_bits(), lane_above(delta, width)))
    }

    fn ompx_shfl_down_sync_l(lanes: Lanes, value: u64, delta: u32, width: u32) -> u64 {
        lanes.shuffle_wide(value, lane_above(delta, width))
    }

    fn ompx_shfl_down_sync_d(lanes: Lanes, value: f64, delta: u32, width: u32) -> f64 {
        f64::from_bits(lanes.shuffle_wide(value.to_bits(), lane_above(delta, width)))
    }

    fn llvm_omp_target_dynamic_shared_alloc() -> *mut u8 { gpu::dynamic_team_memory() }
    fn llvm_omp_get_dynamic_shared() -> *mut u8 { gpu::dynamic_team_memory() }
    fn __kmpc_get_dynamic_shared() -> *mut u8 { gpu::dynamic_team_memory() }
}

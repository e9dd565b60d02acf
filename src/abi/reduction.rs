//! The entries for reductions. Each returns 1 to the thread that must update the original variables.

use super::{Ident, Pointer};
use crate::omp::kernel::launch_environment;
use crate::omp::reduction::{Buffer, GatherFn, ShuffleFn, SlotFn, Variables, shuffle_down};

device_entries! {
    fn __kmpc_nvptx_parallel_reduce_nowait_v2(_: Ident, _bytes: usize, list: Pointer, shuffle: ShuffleFn, gather: GatherFn) -> i32 {
        Variables { list, shuffle, gather }.reduce_in_team().into()
    }

    fn __kmpc_nvptx_teams_reduce_nowait_v2(
        _: Ident, memory: Pointer, slots: u32, _bytes: usize, list: Pointer, shuffle: ShuffleFn, gather: GatherFn,
        store: SlotFn, add_to: SlotFn, load: SlotFn, add_from: SlotFn,
    ) -> i32 {
        // SAFETY: the host supplies an environment to a kernel that makes this call.
        let delivered = unsafe { &(*launch_environment()).counters[0] };
        let buffer = Buffer { memory, slots, delivered, store, add_to, load, add_from };
        Variables { list, shuffle, gather }.reduce_across_teams(buffer).into()
    }

    fn __kmpc_reduction_get_fixed_buffer() -> Pointer {
        // SAFETY: the host supplies an environment to a kernel that makes this call.
        unsafe { (*launch_environment()).reduction_buffer }
    }

    fn __kmpc_shuffle_int32(value: u32, offset: i16, _width: i16) -> u32 {
        shuffle_down(value, offset as u32)
    }

    fn __kmpc_shuffle_int64(value: u64, offset: i16, _width: i16) -> u64 {
        let half = |bits: u64| u64::from(shuffle_down(bits as u32, offset as u32));
        half(value >> 32) << 32 | half(value)
    }
}

//! The routines of `omp.h`, but for its allocators.

use crate::gpu;
use crate::omp;
use crate::omp::context::{Context, Flag};
use crate::omp::device::environment;
use crate::omp::dispatch::RunSchedule;
use crate::omp::nest_lock::NestLock;
use crate::omp::sync::Lock;

/// `omp_invalid_device`.
const INVALID_DEVICE: i32 = -2;

/// What `query` says about the caller's ancestor at `level`, or -1 if there is none.
fn about_ancestor(level: i32, query: impl Fn(Context, u32) -> u32) -> i32 {
    let context = Context::current();
    if level as u32 <= context.level() { query(context, level as u32) as i32 } else { -1 }
}

device_entries! {
    fn omp_get_thread_num() -> u32 { Context::current().thread_number() }
    fn omp_get_num_threads() -> u32 { Context::current().team_size() }
    fn omp_get_max_threads() -> u32 { Context::current().max_threads() }
    fn omp_get_thread_limit() -> u32 { Context::current().thread_limit() }
    fn omp_get_level() -> u32 { Context::current().level() }
    fn omp_get_active_level() -> u32 { Context::current().in_active_region().into() }
    fn omp_in_parallel() -> u32 { Context::current().in_active_region().into() }
    fn omp_get_ancestor_thread_num(level: i32) -> i32 { about_ancestor(level, Context::thread_number_at) }
    fn omp_get_team_size(level: i32) -> i32 { about_ancestor(level, Context::team_size_at) }
    fn omp_in_final() -> u32 { Context::current().has(Flag::FinalTask).into() }
    fn omp_in_explicit_task() -> u32 { Context::current().has(Flag::ExplicitTask).into() }
    fn omp_get_team_num() -> u32 { omp::team_number() }
    fn omp_get_num_teams() -> u32 { omp::teams() }
    fn omp_get_num_procs() -> u32 { (environment().hardware_parallelism as u32 * gpu::warp_width()).max(1) }

    fn omp_set_num_threads(threads: i32) {
        Context::current().requesting(threads.max(1) as u32).install();
    }

    fn omp_get_supported_active_levels() -> u32 { 1 }
    fn omp_get_max_active_levels() -> u32 { (!Context::current().has(Flag::SerialOnly)).into() }
    fn omp_set_max_active_levels(levels: i32) {
        if levels >= 0 {
            Context::current().with(Flag::SerialOnly, levels == 0).install();
        }
    }

    // The specification gives these setters no effect where their feature is not supported.
    fn omp_set_dynamic(_: i32) {}
    fn omp_get_dynamic() -> u32 { 0 }
    fn omp_set_nested(_: i32) {}
    fn omp_get_nested() -> u32 { 0 }
    fn omp_get_cancellation() -> u32 { 0 }
    fn omp_get_max_task_priority() -> u32 { 0 }

    fn omp_set_schedule(kind: u32, chunk: i32) {
        RunSchedule { kind, chunk: chunk.max(0) as u32 }.install();
    }

    fn omp_get_schedule(kind: &mut u32, chunk: &mut u32) {
        RunSchedule { kind: *kind, chunk: *chunk } = RunSchedule::current();
    }

    // Threads are not bound, and the list of places is empty.
    fn omp_get_proc_bind() -> u32 { 0 }
    fn omp_get_num_places() -> u32 { 0 }
    fn omp_get_place_num() -> i32 { -1 }
    fn omp_get_place_num_procs(_place: i32) -> u32 { 0 }
    fn omp_get_place_proc_ids(_place: i32, _ids: *mut i32) {}
    fn omp_get_partition_num_places() -> u32 { 0 }
    fn omp_get_partition_place_nums(_places: *mut i32) {}

    fn omp_is_initial_device() -> u32 { 0 }
    fn omp_get_device_num() -> u32 { environment().device_number }
    fn omp_get_num_devices() -> u32 { environment().devices }
    fn omp_get_initial_device() -> u32 { environment().devices }
    // A device cannot offload, so the only device that it can name is itself.
    fn omp_get_default_device() -> u32 { environment().device_number }
    fn omp_set_default_device(_: i32) {}
    // The host tells a device no identifiers, so it knows none.
    fn omp_get_device_from_uid(_uid: *const u8) -> i32 { INVALID_DEVICE }
    fn omp_get_uid_from_device(_device: i32) -> *const u8 { core::ptr::null() }

    // Nor does it pass these two limits on, so they keep the initial value that means none.
    fn omp_get_max_teams() -> u32 { 0 }
    fn omp_get_teams_thread_limit() -> u32 { 0 }

    fn omp_get_wtime() -> f64 { gpu::nanoseconds() as f64 * 1e-9 }
    fn omp_get_wtick() -> f64 { 1e-9 }

    fn omp_init_lock(lock: &Lock) { lock.reset() }
    fn omp_init_lock_with_hint(lock: &Lock, _hint: u32) { lock.reset() }
    fn omp_destroy_lock(_: &Lock) {}
    fn omp_set_lock(lock: &Lock) { lock.acquire() }
    fn omp_test_lock(lock: &Lock) -> u32 { lock.try_acquire().into() }
    fn omp_unset_lock(lock: &Lock) { lock.release() }

    fn omp_init_nest_lock(lock: &NestLock) { lock.reset() }
    fn omp_init_nest_lock_with_hint(lock: &NestLock, _hint: u32) { lock.reset() }
    fn omp_destroy_nest_lock(_: &NestLock) {}
    fn omp_set_nest_lock(lock: &NestLock) { lock.acquire() }
    fn omp_test_nest_lock(lock: &NestLock) -> u32 { lock.try_acquire() }
    fn omp_unset_nest_lock(lock: &NestLock) { lock.release() }
}

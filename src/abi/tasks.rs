//! The entries for explicit tasks.

use super::{Ident, Pointer};
use crate::omp::task::{self, DuplicateFn, EntryFn, Split, Task};

fn split(kind: i32, amount: u64, strict: bool) -> Split {
    match kind {
        1 if strict => Split::StrictGrain(amount),
        1 => Split::Grain(amount),
        2 => Split::Tasks(amount),
        _ => Split::Whole,
    }
}

device_entries! {
    fn __kmpc_omp_task_alloc(_: Ident, _thread: i32, flags: u32, task_bytes: usize, shareds_bytes: usize, entry: EntryFn) -> *mut Task {
        task::create(flags, task_bytes, shareds_bytes, entry)
    }

    fn __kmpc_omp_task(_: Ident, _thread: i32, task: *mut Task) -> i32 {
        // SAFETY: the entry's contract.
        unsafe { task::run(task) };
        0
    }

    fn __kmpc_omp_task_with_deps(_: Ident, _thread: i32, task: *mut Task, _: i32, _: Pointer, _: i32, _: Pointer) -> i32 {
        // SAFETY: the entry's contract.
        unsafe { task::run(task) };
        0
    }

    fn __kmpc_omp_task_begin_if0(_: Ident, _thread: i32, task: *mut Task) {
        // SAFETY: the entry's contract.
        unsafe { task::begin(task) }
    }

    fn __kmpc_omp_task_complete_if0(_: Ident, _thread: i32, task: *mut Task) {
        // SAFETY: the entry's contract.
        unsafe { task::end(task) }
    }

    fn __kmpc_taskloop(
        _: Ident, _thread: i32, task: *mut Task, _deferrable: i32, lower: *mut u64, upper: *mut u64, _step: i64,
        _nogroup: i32, kind: i32, amount: u64, duplicate: Option<DuplicateFn>,
    ) {
        // SAFETY: the entry's contract.
        unsafe { task::run_loop(task, [lower, upper], split(kind, amount, false), duplicate) }
    }

    fn __kmpc_taskloop_5(
        _: Ident, _thread: i32, task: *mut Task, _deferrable: i32, lower: *mut u64, upper: *mut u64, _step: i64,
        _nogroup: i32, kind: i32, amount: u64, strict: i32, duplicate: Option<DuplicateFn>,
    ) {
        // SAFETY: the entry's contract.
        unsafe { task::run_loop(task, [lower, upper], split(kind, amount, strict != 0), duplicate) }
    }

    // Every earlier task has finished, so there is never one to wait for, yield to or place.
    fn __kmpc_omp_taskwait(_: Ident, _thread: i32) -> i32 { 0 }
    fn __kmpc_omp_taskwait_deps_51(_: Ident, _thread: i32, _: i32, _: Pointer, _: i32, _: Pointer, _nowait: i32) {}
    fn __kmpc_omp_wait_deps(_: Ident, _thread: i32, _: i32, _: Pointer, _: i32, _: Pointer) {}
    fn __kmpc_omp_taskyield(_: Ident, _thread: i32, _end_part: i32) -> i32 { 0 }
    fn __kmpc_omp_reg_task_with_affinity(_: Ident, _thread: i32, _: *mut Task, _: i32, _: Pointer) -> i32 { 0 }
    fn __kmpc_taskgroup(_: Ident, _thread: i32) {}
    fn __kmpc_end_taskgroup(_: Ident, _thread: i32) {}

    // A group's tasks run one by one on its thread, so each can reduce into the original variable.
    fn __kmpc_taskred_init(_thread: i32, _count: i32, items: Pointer) -> Pointer { items }
    fn __kmpc_taskred_modifier_init(_: Ident, _thread: i32, _worksharing: i32, _count: i32, items: Pointer) -> Pointer { items }
    fn __kmpc_task_reduction_get_th_data(_thread: i32, _group: Pointer, original: Pointer) -> Pointer { original }
    fn __kmpc_task_reduction_modifier_fini(_: Ident, _thread: i32, _worksharing: i32) {}
}

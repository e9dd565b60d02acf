//! Explicit tasks. Each runs at once on the thread that creates it, which satisfies every
//! dependence and every wait.

use super::context::{Context, Flag};
use super::hardware_thread;
use crate::stack::{self, Memory};
use core::ffi::c_void;

/// A task's code, as `(thread, task)`.
pub type EntryFn = extern "C" fn(i32, *mut Task) -> i32;
/// Constructs a copied task's private variables, as `(copy, original, has the last iteration)`.
pub type DuplicateFn = extern "C" fn(*mut Task, *mut Task, i32);

/// The start of a task, as generated code sees it. The task's private variables follow.
#[repr(C)]
pub struct Task {
    /// The addresses of its shared variables.
    pub shareds: *mut c_void,
    /// Its code.
    pub entry: EntryFn,
    /// Where an untied task resumes.
    pub part: i32,
    /// Destroys its private variables, if its flags say that it has this.
    pub destructors: Option<EntryFn>,
}

const FINAL: u32 = 1 << 1;
const HAS_DESTRUCTORS: u32 = 1 << 3;

/// What the runtime keeps before a task. Its size keeps the alignment of the task's frame.
#[repr(C, align(128))]
struct Prefix {
    /// The size of the task and its shareds.
    bytes: usize,
    flags: u32,
    /// The runs in progress. An untied task submits itself again to continue.
    runs: u32,
    creator: Context,
}

#[inline]
fn prefix(task: *mut Task) -> *mut Prefix {
    task.cast::<Prefix>().wrapping_sub(1)
}

/// Pushes a frame for a task of `bytes`.
#[inline]
fn push(bytes: usize, flags: u32) -> *mut Task {
    let padded = size_of::<Prefix>() + bytes.next_multiple_of(align_of::<Prefix>());
    let frame = stack::global().push(padded, Memory::PreferShared).cast::<Prefix>();
    // SAFETY: the frame is the caller's, and its size makes it aligned.
    unsafe { frame.write(Prefix { bytes, flags, runs: 0, creator: Context::current() }) };
    frame.wrapping_add(1).cast()
}

/// Makes a task for generated code to fill in and then run.
#[inline]
pub fn create(flags: u32, task_bytes: usize, shareds_bytes: usize, entry: EntryFn) -> *mut Task {
    let task_bytes = task_bytes.next_multiple_of(align_of::<usize>());
    let task = push(task_bytes + shareds_bytes, flags);
    let shareds = task.wrapping_byte_add(task_bytes).cast();
    // SAFETY: generated code's task starts with these fields.
    unsafe { task.write(Task { shareds, entry, part: 0, destructors: None }) };
    task
}

/// Makes `task` the calling thread's current one.
///
/// # Safety
/// The caller created `task`, and has not ended it.
#[inline]
pub unsafe fn begin(task: *mut Task) {
    // SAFETY: the caller's task.
    let prefix = unsafe { &mut *prefix(task) };
    if prefix.runs == 0 {
        let is_final = prefix.flags & FINAL != 0 || prefix.creator.has(Flag::FinalTask);
        prefix.creator.with(Flag::ExplicitTask, true).with(Flag::FinalTask, is_final).install();
    }
    prefix.runs += 1;
}

/// Undoes [`begin`]. The end of the outermost run destroys the task.
///
/// # Safety
/// The caller began `task`.
#[inline]
pub unsafe fn end(task: *mut Task) {
    let prefix = prefix(task);
    // SAFETY: the caller's task, which nothing uses after its last run.
    unsafe {
        (*prefix).runs -= 1;
        if (*prefix).runs == 0 {
            if let (true, Some(destroy)) =
                ((*prefix).flags & HAS_DESTRUCTORS != 0, (*task).destructors)
            {
                destroy(hardware_thread() as i32, task);
            }
            (*prefix).creator.install();
            stack::global().pop(prefix.cast());
        }
    }
}

/// Runs `task` to its end.
///
/// # Safety
/// As for [`begin`].
#[inline]
pub unsafe fn run(task: *mut Task) {
    // SAFETY: passed on.
    unsafe {
        begin(task);
        ((*task).entry)(hardware_thread() as i32, task);
        end(task);
    }
}

/// How a task loop is cut into tasks.
#[derive(Clone, Copy)]
pub enum Split {
    /// Into one.
    Whole,
    /// Into tasks of at least this many iterations, and fewer than twice as many.
    Grain(u64),
    /// Into tasks of exactly this many iterations, but for the last.
    StrictGrain(u64),
    /// Into this many.
    Tasks(u64),
}

impl Split {
    /// The size of the tasks for `length` iterations, and how many of them take one more.
    #[inline]
    fn sizes(self, length: u64) -> (u64, u64) {
        let tasks = match self {
            Self::Whole => 1,
            Self::StrictGrain(grain) => return (grain.max(1), 0),
            Self::Grain(grain) => length / grain.max(1),
            Self::Tasks(tasks) => tasks.min(length),
        };
        (length / tasks.max(1), length % tasks.max(1))
    }
}

/// Runs copies of `pattern` over its iterations, and destroys it.
///
/// # Safety
/// As for [`begin`]. `bounds` are the pattern's inclusive bounds, inside it.
#[inline]
pub unsafe fn run_loop(
    pattern: *mut Task,
    bounds: [*mut u64; 2],
    split: Split,
    duplicate: Option<DuplicateFn>,
) {
    // SAFETY: each copy is a frame of the pattern's size, so the bounds are at the same offsets.
    unsafe {
        let Prefix { bytes, flags, .. } = *prefix(pattern);
        let (mut lower, mut left) =
            (*bounds[0], (*bounds[1]).wrapping_sub(*bounds[0]).wrapping_add(1));
        // An empty loop can arrive with its upper bound far below its lower one.
        if (left as i64) < 0 {
            left = 0;
        }
        let (size, mut larger) = split.sizes(left);
        while left != 0 {
            let size = left.min(size + u64::from(larger != 0));
            (left, larger) = (left - size, larger.saturating_sub(1));
            let task = push(bytes, flags);
            task.cast::<u8>().copy_from_nonoverlapping(pattern.cast(), bytes);
            for (bound, value) in bounds.into_iter().zip([lower, lower + size - 1]) {
                task.byte_offset(bound.byte_offset_from(pattern)).cast::<u64>().write(value);
            }
            if let Some(duplicate) = duplicate {
                duplicate(task, pattern, (left == 0).into());
            }
            run(task);
            lower += size;
        }
        begin(pattern);
        end(pattern);
    }
}

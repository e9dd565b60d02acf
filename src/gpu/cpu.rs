//! The back end for CPUs.
//!
//! A host thread is a block with one lane, unless a simulator has installed a [`Machine`] on it.

mod machine;

pub use machine::{Barrier, Extents, Machine, Place, TeamMemory};

use super::atomic::{DeviceWord, HostWord, Post, ProgramWord, TeamWord, Update};
use super::{Axis, Lanes, TeamArea, message};
use core::cell::{Cell, UnsafeCell};
use core::ffi::{CStr, c_char};
use core::ops::Range;
use core::panic::Location;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Release, Ordering::SeqCst, fence};
use std::string::String;
use std::time::SystemTime;

/// Whether the host library can map memory for this target's kernels.
pub const HAS_HOST_LIBRARY: bool = true;

/// An integer with a bit for each lane.
pub(super) type LaneBits = u64;

struct HostThread;

std::thread_local! {
    static MACHINE: Cell<&'static dyn Machine> = const { Cell::new(&HostThread) };
    static HOST_MEMORY: UnsafeCell<TeamMemory> = const { UnsafeCell::new(TeamMemory::filled(0)) };
    static HOST_NUMBER: u32 = {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        THREADS.fetch_add(1, SeqCst)
    };
}

impl Machine for HostThread {
    fn place(&self) -> Place {
        let number = HOST_NUMBER.with(|number| *number);
        Place {
            warp_width: 1,
            block_threads: 1,
            grid_blocks: 1,
            launch: number,
            multiprocessor: number,
            ..Place::default()
        }
    }

    fn team_memory(&self) -> *mut TeamMemory {
        HOST_MEMORY.with(UnsafeCell::get)
    }

    fn pause(&self) {
        std::thread::yield_now();
    }

    fn stop(&self, message: String) -> ! {
        std::eprintln!("warpstack: error: {message}");
        std::process::abort()
    }
}

/// Runs `body` with `machine` in place of the plain host thread.
pub fn with_machine<T>(machine: &dyn Machine, body: impl FnOnce() -> T) -> T {
    struct Restore(&'static dyn Machine);
    impl Drop for Restore {
        fn drop(&mut self) {
            MACHINE.set(self.0);
        }
    }
    // SAFETY: `Restore` removes the reference before the borrow ends, even on a panic.
    let machine = unsafe { core::mem::transmute::<&dyn Machine, &'static dyn Machine>(machine) };
    let _restore = Restore(MACHINE.replace(machine));
    body()
}

fn machine() -> &'static dyn Machine {
    MACHINE.get()
}

/// Where the caller stands in its launch.
pub fn place() -> Place {
    machine().place()
}

/// The lanes in a warp.
pub fn warp_width() -> u32 {
    place().warp_width
}

/// The caller's place in its warp.
pub fn lane() -> u32 {
    let Place { thread, warp_width, .. } = place();
    thread & (warp_width - 1)
}

/// The position along `axis` of item number `index` in a box of `sizes`.
fn coordinate(index: u32, sizes: [u32; 3], axis: Axis) -> u32 {
    match (sizes, axis) {
        ([_, 1, 1], Axis::X) => index,
        ([_, 1, 1], _) => 0,
        _ => index / sizes[..axis as usize].iter().product::<u32>() % sizes[axis as usize],
    }
}

/// The caller's place in its block.
pub fn thread_id(axis: Axis) -> u32 {
    coordinate(place().thread, machine().extents().block, axis)
}

/// The threads in the block.
pub fn block_size(axis: Axis) -> u32 {
    machine().extents().block[axis as usize]
}

/// The block's place in the grid.
pub fn block_id(axis: Axis) -> u32 {
    coordinate(place().block, machine().extents().grid, axis)
}

/// The blocks in the grid.
pub fn grid_size(axis: Axis) -> u32 {
    machine().extents().grid[axis as usize]
}

/// A number that differs between launches.
pub fn launch_id() -> u64 {
    place().launch.into()
}

/// The multiprocessor that the caller runs on, as a hint.
pub fn multiprocessor() -> u32 {
    place().multiprocessor
}

/// The warp's place on its multiprocessor, as a hint.
pub fn warp_seat() -> u32 {
    place().thread / warp_width()
}

/// The time on a clock that all threads share.
pub fn nanoseconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

/// Lets other lanes and warps run. Every loop that waits calls it.
pub fn pause() {
    machine().pause();
}

/// Lets other lanes run before an atomic operation of the program's own, which is not a wait.
pub fn program_step() {
    machine().progress();
    machine().step();
}

/// Tells a memory checker, if one runs the simulator, whether the program may touch `ranges`.
pub fn set_accessible(ranges: impl IntoIterator<Item = Range<*mut u8>>, accessible: bool) {
    ranges.into_iter().for_each(|bytes| machine().set_accessible(bytes, accessible));
}

/// The start of one area of the block's shared memory.
pub fn team_memory(area: TeamArea) -> *mut u8 {
    let areas = machine().team_memory().cast::<u8>();
    areas.wrapping_add(area as usize * TeamArea::Loops.bytes())
}

/// The shared memory whose size the launch chose.
pub fn dynamic_team_memory() -> *mut u8 {
    machine().dynamic_team_memory()
}

/// The 48 bytes that the host library writes when it loads the image.
pub fn device_environment() -> *const u64 {
    static UNWRITTEN: [u64; 6] = [0; 6];
    machine().device_environment().unwrap_or(UNWRITTEN.as_ptr())
}

/// Waits for all of the block's running threads, which must all make this very call.
pub fn converged_barrier() {
    machine().barrier(Barrier::Block);
}

/// Waits for all of the block's running threads, which may call from different places.
pub fn barrier() {
    machine().barrier(Barrier::Block);
}

/// Whether there is a [`warps_barrier`]. Wide warps stand for AMD's, which have none.
pub fn has_warps_barrier() -> bool {
    warp_width() == 32
}

/// Waits for all lanes of `warps` warps, while other warps may wait in [`barrier`].
pub fn warps_barrier(warps: u32) {
    machine().barrier(Barrier::Warps(warps));
}

/// An acquire and release fence among the device's threads.
pub fn device_fence() {
    fence(SeqCst);
}

/// A sequentially consistent fence that the host also observes.
pub fn system_fence() {
    fence(SeqCst);
}

/// Ends the kernel with `template`, in which each `#` (decimal) or `@` (an address) stands for the
/// next of `values`.
#[cold]
pub fn stop(template: &'static str, values: [u64; 3]) -> ! {
    let mut text = String::new();
    message::render(template, values, |byte| text.push(byte.into()));
    machine().stop(text)
}

/// Ends the kernel because a C `assert` failed.
///
/// # Safety
/// The pointers are C strings.
#[cold]
pub unsafe fn assertion_failed(
    claim: *const c_char,
    file: *const c_char,
    line: u32,
    function: *const c_char,
) -> ! {
    // SAFETY: the caller's promise.
    let [claim, file, function] =
        [claim, file, function].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    machine().stop(std::format!("{file}:{line}: {function}: Assertion `{claim}` failed."))
}

#[track_caller]
pub(super) fn active_lanes() -> Lanes {
    machine().active_lanes(Location::caller())
}

/// As hardware does, ignores the lanes of a mask that the warp does not have.
fn existing(lanes: Lanes) -> Lanes {
    let Place { thread, block_threads, .. } = place();
    Lanes(lanes.0 & Lanes::of_warp(thread, block_threads).0)
}

pub(super) fn sync(lanes: Lanes) {
    machine().exchange(existing(lanes), 0, &mut |_| {});
}

pub(super) fn ballot(lanes: Lanes, vote: bool) -> Lanes {
    let alike = matching(lanes, vote.into());
    if vote { alike } else { existing(lanes).without(alike) }
}

pub(super) fn shuffle(lanes: Lanes, value: u32, source: u32) -> u32 {
    let mut result = 0;
    machine().exchange(existing(lanes), value.into(), &mut |values| {
        result = values[source as usize % values.len()]
    });
    result as u32
}

pub(super) fn shuffle_down(value: u32, offset: u32) -> u32 {
    shuffle(Lanes::whole_warp(), value, lane() + offset)
}

pub(super) fn matching(lanes: Lanes, key: u64) -> Lanes {
    let (lanes, mut alike) = (existing(lanes), 0);
    machine().exchange(lanes, key, &mut |keys| {
        alike = lanes.iter().map(|lane| u64::from(keys[lane as usize] == key) << lane).sum();
    });
    Lanes(alike)
}

fn atomic(cell: &UnsafeCell<u64>) -> &AtomicU64 {
    machine().step();
    // SAFETY: the cell is an aligned word that is only accessed atomically.
    unsafe { AtomicU64::from_ptr(cell.get()) }
}

pub(super) fn load(word: &DeviceWord) -> u64 {
    atomic(&word.0).load(SeqCst)
}

pub(super) fn store(word: &DeviceWord, value: u64) {
    atomic(&word.0).store(value, SeqCst);
}

pub(super) fn update(word: &DeviceWord, update: Update, operand: u64) -> u64 {
    let word = atomic(&word.0);
    match update {
        Update::Add => word.fetch_add(operand, SeqCst),
        Update::And | Update::AndRelease => word.fetch_and(operand, SeqCst),
        Update::Or => word.fetch_or(operand, SeqCst),
        Update::Swap | Update::SwapRelease => word.swap(operand, SeqCst),
    }
}

pub(super) fn post(word: &DeviceWord, post: Post, operand: u64) {
    let word = atomic(&word.0);
    match post {
        Post::Add => word.fetch_add(operand, SeqCst),
        Post::And => word.fetch_and(operand, SeqCst),
        Post::Max => word.fetch_max(operand, SeqCst),
        Post::Min => word.fetch_min(operand, SeqCst),
    };
}

pub(super) use {load as load_cached, store as store_cached};

pub(super) fn compare_swap(word: &DeviceWord, expected: u64, new: u64) -> u64 {
    let (Ok(old) | Err(old)) = atomic(&word.0).compare_exchange(expected, new, SeqCst, SeqCst);
    old
}

pub(super) fn host_load(word: &HostWord) -> u64 {
    atomic(&word.0).load(SeqCst)
}

pub(super) fn host_store(word: &HostWord, value: u64) {
    atomic(&word.0).store(value, SeqCst);
}

pub(super) fn team_load(word: &TeamWord) -> u64 {
    atomic(&word.0).load(SeqCst)
}

pub(super) fn team_store(word: &TeamWord, value: u64) {
    atomic(&word.0).store(value, Release);
}

pub(super) use {team_load as team_load_acquire, team_store as team_store_release};

pub(super) fn team_swap_acquire(word: &TeamWord, value: u64) -> u64 {
    atomic(&word.0).swap(value, SeqCst)
}

pub(super) fn team_fetch_add(word: &TeamWord, operand: u64) -> u64 {
    atomic(&word.0).fetch_add(operand, SeqCst)
}

pub(super) use team_fetch_add as team_fetch_add_ordered;

fn program_atomic(word: &ProgramWord) -> &AtomicU32 {
    machine().step();
    // SAFETY: the cell is an aligned word that is only accessed atomically.
    unsafe { AtomicU32::from_ptr(word.0.get()) }
}

pub(super) fn program_load(word: &ProgramWord) -> u32 {
    program_atomic(word).load(SeqCst)
}

pub(super) fn program_store(word: &ProgramWord, value: u32) {
    program_atomic(word).store(value, SeqCst);
}

pub(super) fn program_swap(word: &ProgramWord, value: u32) -> u32 {
    let old = program_atomic(word).swap(value, SeqCst);
    // A loop around `omp_test_lock` waits without saying so, and a lock that changes hands is alive.
    if old == value {
        machine().pause()
    } else {
        machine().progress()
    }
    old
}

pub(super) fn program_increment(word: &ProgramWord) -> u32 {
    program_atomic(word).fetch_add(1, SeqCst)
}

pub(super) use program_increment as team_increment;

/// Zero, because every thread can reach all of a CPU's memory.
pub fn private_bytes_from(_: *const u8) -> usize {
    0
}

/// Prints a program's warning.
///
/// # Safety
/// The pointers are C strings.
pub unsafe fn warn(place: *const c_char, message: *const c_char) {
    // SAFETY: the caller's promise.
    let [place, message] =
        [place, message].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    std::println!("{place} warning: {message}");
}

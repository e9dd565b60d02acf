//! Reductions within a team and across teams.
//!
//! Generated code supplies the steps that know the variables' types. This decides who takes them.

use super::context::{Context, Flag};
use super::kernel::{self, Mode};
use super::{hardware_thread, hardware_threads, parallel, sync, team_number, teams};
use crate::gpu::{self, Lanes, ProgramWord};
use core::ffi::c_void;

/// Fetches the variables of the lane `offset` above, as `(list, lane, offset, mode)`.
pub type ShuffleFn = extern "C" fn(*mut c_void, i16, i16, i16);
/// Moves each warp's result to a lane of the first warp, as `(list, warps)`. It passes barriers.
pub type GatherFn = extern "C" fn(*mut c_void, i32);
/// Moves or combines between the variables and a buffer's slot, as `(buffer, slot, list)`.
pub type SlotFn = extern "C" fn(*mut c_void, i32, *mut c_void);

/// In this mode of a [`ShuffleFn`], every lane combines.
const COMBINE_ALL: i16 = 0;
/// In this one, lanes below `offset` combine and the others copy.
const COMBINE_BELOW_OFFSET: i16 = 1;

/// The slots in one turn of the loop of a thread that collects them all.
const LONE_BATCH: u32 = 8;

/// A thread's private copies of the variables being reduced.
#[derive(Clone, Copy)]
pub struct Variables {
    /// Their addresses.
    pub list: *mut c_void,
    /// The step within a warp.
    pub shuffle: ShuffleFn,
    /// The step across warps.
    pub gather: GatherFn,
}

/// The global memory through which teams combine their results.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    /// The slots.
    pub memory: *mut c_void,
    /// How many there are.
    pub slots: u32,
    /// The teams that have delivered. It is zero before a reduction, and again after it.
    pub delivered: &'a ProgramWord,
    /// Copies the variables to a slot.
    pub store: SlotFn,
    /// Combines the variables into a slot.
    pub add_to: SlotFn,
    /// Copies a slot to the variables.
    pub load: SlotFn,
    /// Combines a slot into the variables.
    pub add_from: SlotFn,
}

/// The `value` of the lane `offset` above the caller, for a [`ShuffleFn`].
#[inline]
pub fn shuffle_down(value: u32, offset: u32) -> u32 {
    // A lane with nobody that far above it gets a value that is at least a valid one.
    let (source, lanes) = (gpu::lane() + offset, team_lanes());
    if lanes >= gpu::warp_width() {
        return Lanes::shuffle_down(value, offset);
    }
    Lanes::lowest(lanes).shuffle(value, if source < lanes { source } else { gpu::lane() })
}

/// The threads of the outermost team from the start of the caller's warp on.
#[inline]
fn team_lanes() -> u32 {
    Context::current().team_size_at(1) - (hardware_thread() & !(gpu::warp_width() - 1))
}

impl Variables {
    /// Leaves the result of the warp's first `lanes` in lane 0. All of the warp's team lanes call it.
    #[inline]
    fn fold_lanes(self, mut lanes: u32) {
        while lanes > 1 {
            (self.shuffle)(self.list, gpu::lane() as i16, (lanes / 2) as i16, COMBINE_BELOW_OFFSET);
            lanes = lanes.div_ceil(2);
        }
    }

    /// [`Self::fold_lanes`] for a whole warp, in steps that are known when it is compiled.
    #[inline]
    fn fold_warp(self) {
        for step in (0..gpu::warp_width().ilog2()).rev() {
            (self.shuffle)(self.list, 0, 1 << step, COMBINE_ALL);
        }
    }

    /// Reduces over the innermost team, and returns whether the caller holds the result.
    #[inline]
    pub fn reduce_in_team(self) -> bool {
        let threads = Context::current().team_size();
        if threads == 1 {
            return true;
        }
        // Each branch tells the optimiser which kind of shuffle it makes.
        match team_lanes() {
            lanes if lanes < gpu::warp_width() => self.fold_lanes(lanes),
            _ => self.fold_warp(),
        }
        let warps = gpu::warp_of(threads - 1) + 1;
        if warps > 1 {
            (self.gather)(self.list, warps as i32);
            if hardware_thread() < gpu::warp_width() && team_lanes() >= gpu::warp_width() {
                self.fold_lanes(warps);
            }
        }
        hardware_thread() == 0
    }

    /// Reduces over all teams, and returns whether the caller holds the result. Every thread that
    /// runs the team's sequential code calls it, and the first of them has the team's values.
    ///
    /// A team's number decides its slot and its turn, so the result does not depend on timing.
    #[inline]
    pub fn reduce_across_teams(self, buffer: Buffer) -> bool {
        let first_thread = !Context::current().has(Flag::Spmd) || hardware_thread() == 0;
        if teams() == 1 {
            return first_thread;
        }
        let last = first_thread && self.deliver(buffer);
        let used = teams().min(buffer.slots);
        // Only threads with variables of their own can share the collecting.
        if kernel::mode() != Mode::SPMD {
            if last {
                self.collect::<LONE_BATCH>(buffer, 0, 1, used);
            }
            return last;
        }
        let verdict = first_thread.then_some(usize::from(last) as *mut c_void);
        if sync::broadcast(verdict, gpu::converged_barrier, |last| last.is_null()) {
            return false;
        }
        let threads = used.min(hardware_threads());
        parallel::on_spmd_team(threads, || {
            self.collect::<1>(buffer, hardware_thread(), threads, used);
            self.reduce_in_team();
        });
        first_thread
    }

    /// Adds the team's result to its slot, and returns whether it was the last team to do so.
    #[inline]
    fn deliver(self, buffer: Buffer) -> bool {
        let slot = team_number() % buffer.slots.max(1);
        let earlier_rounds = team_number() - slot;
        if earlier_rounds == 0 {
            (buffer.store)(buffer.memory, slot as i32, self.list);
        } else {
            // Teams start in the order of their numbers, so those waited for are running.
            while buffer.delivered.load() < earlier_rounds {
                gpu::pause();
            }
            // The partner is the fence before an earlier team's increment.
            gpu::device_fence();
            (buffer.add_to)(buffer.memory, slot as i32, self.list);
        }
        // The partners are the fences after a later team's wait, and after the last increment.
        gpu::device_fence();
        let last = buffer.delivered.increment() == teams() - 1;
        if last {
            // The partners are the fences before the other teams' increments.
            gpu::device_fence();
            buffer.delivered.store(0);
        }
        last
    }

    /// Replaces the variables with the result of every `step`th slot from `first`, below `end`.
    #[inline]
    fn collect<const BATCH: u32>(self, buffer: Buffer, first: u32, step: u32, end: u32) {
        let memory = gpu::as_global(buffer.memory.cast()).cast();
        let add = |slot: u32| (buffer.add_from)(memory, slot as i32, self.list);
        (buffer.load)(memory, first as i32, self.list);
        let mut slot = first + step;
        while slot < end {
            let count = if slot + (BATCH - 1) * step < end { BATCH } else { 1 };
            match count {
                1 => add(slot),
                _ => (0..BATCH).for_each(|index| add(slot + index * step)),
            }
            // Unrolled further, this loop would set the registers of the whole kernel.
            core::hint::black_box(());
            slot += count * step;
        }
    }
}

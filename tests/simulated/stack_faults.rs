//! A test for each fault that LLVM's data-sharing stack of 2018 had.

#![cfg(not(feature = "checked"))]

use crate::arena::Arena;
use crate::shadow::Shadow;
use crate::stack_chain::{Probe, alone, head, in_shared_memory};
use crate::{assert_stops, run};
use std::cell::RefCell;
use warpstack::gpu::{self, Lanes};
use warpstack::stack::Memory;
use warpstack_sim::{Launch, Scheduling};

/// The threads for which `pushes` holds keep a frame each over a barrier, `rounds` times.
fn frames_are_private(threads: u32, rounds: usize, pushes: impl Fn(u32) -> bool) {
    for launch in Launch::new(2, threads).variations(1) {
        let (arena, shadow) = (Arena::new(64), Shadow::default());
        run(launch, || {
            for round in 0..rounds {
                let frame = pushes(gpu::thread_index()).then(|| Probe(&arena).push(24 + 8 * round));
                frame.inspect(|&frame| shadow.claim(frame, 24 + 8 * round, 16));
                gpu::barrier();
                if let Some(frame) = frame {
                    shadow.release(frame);
                    Probe(&arena).pop(frame);
                }
            }
        });
        arena.assert_empty();
    }
}

#[test]
fn the_first_active_lane_may_be_any_lane() {
    for first in [1, 31, 32, 33, 63] {
        frames_are_private(64, 1, |thread| thread >= first);
    }
}

#[test]
fn a_too_small_spare_may_be_the_last_slot() {
    alone(|stack| {
        let base = stack.push(16);
        for bytes in [5000, 10_000, 20_000, 40_000] {
            stack.pop(stack.push(bytes));
            assert!(head(head(stack.slot()).next).next.is_null());
        }
        stack.pop(base);
    });
}

#[test]
fn the_tail_does_not_outlive_its_slot() {
    alone(|stack| {
        for _ in 0..3 {
            let frames = [30_000; 3].map(|bytes| stack.push(bytes));
            frames.into_iter().rev().for_each(|frame| stack.pop(frame));
            stack.0.assert_empty();
        }
    });
}

#[test]
fn the_first_push_uses_the_root_slot_and_not_the_heap() {
    alone(|stack| {
        let frame = stack.push(256);
        assert_eq!((in_shared_memory(frame), stack.0.held()), (true, 0));
        stack.pop(frame);
    });
}

#[test]
fn popping_the_root_slots_first_frame_frees_its_space() {
    alone(|stack| {
        let first = stack.push(2000);
        for _ in 0..10 {
            stack.pop(first);
            assert_eq!(stack.push(2000), first);
        }
        stack.pop(first);
    });
}

#[test]
fn every_thread_gets_a_frame_of_its_own() {
    frames_are_private(128, 1, |_| true);
}

#[test]
fn the_main_thread_may_be_in_any_warp() {
    for threads in [33, 96, 160, 1024] {
        frames_are_private(threads, 1, |thread| thread == (threads - 1) & !31);
    }
}

#[test]
fn a_second_init_leaves_a_live_stack_alone() {
    unsafe extern "C" {
        safe fn __kmpc_data_sharing_init_stack();
        safe fn __kmpc_data_sharing_init_stack_spmd();
    }
    alone(|stack| {
        let first = stack.push(64);
        __kmpc_data_sharing_init_stack();
        __kmpc_data_sharing_init_stack_spmd();
        let second = stack.push(64);
        assert_eq!(second, first.wrapping_add(64));
        [second, first].into_iter().for_each(|frame| stack.pop(frame));
    });
}

#[test]
fn the_last_warp_of_an_spmd_block_is_like_any_other() {
    frames_are_private(128, 1, |thread| thread >= 96);
}

#[test]
fn the_pop_that_empties_a_slot_leaves_it() {
    alone(|stack| {
        let frames = [30_000; 4].map(|bytes| stack.push(bytes));
        for (popped, frame) in frames.into_iter().rev().enumerate() {
            stack.pop(frame);
            assert_eq!(stack.0.live_blocks(), 4 - popped);
        }
    });
}

#[test]
fn a_push_does_not_wait_for_lanes_that_are_elsewhere() {
    frames_are_private(64, 2, |thread| thread % 3 == 1);
}

#[test]
fn a_kernel_that_calls_no_init_entry_has_a_stack() {
    frames_are_private(7, 3, |_| true);
}

#[test]
fn a_four_byte_frame_does_not_misalign_the_next() {
    alone(|stack| {
        let frames = [4, 8, 4, 64, 4, 0].map(|bytes| stack.push(bytes));
        assert!(
            frames
                .iter()
                .zip([16, 16, 16, 64, 16, 128])
                .all(|(&frame, align)| frame as usize % align == 0)
        );
        frames.into_iter().for_each(|frame| stack.pop(frame));
    });
}

#[test]
fn a_record_that_is_sized_for_a_warp_is_reserved_once() {
    let (arena, frames) = (Arena::new(64), RefCell::new(Vec::new()));
    run(Launch { scheduling: Scheduling::Lockstep, ..Launch::new(1, 32) }, || {
        let frame = arena.stack().push_coalesced(32 * 512, Memory::Global);
        frames.borrow_mut().push(frame);
        assert!(arena.live_bytes() < 2 * 32 * 512);
        gpu::barrier();
        Probe(&arena).pop(frame);
    });
    assert!(frames.borrow().iter().all(|&frame| frame == frames.borrow()[0]));
    arena.assert_empty();
}

#[test]
fn no_lane_gets_an_earlier_pushs_address() {
    frames_are_private(32, 20, |_| true);
}

#[test]
fn a_frame_outlives_the_pop_of_lane_zero() {
    for launch in Launch::new(1, 32).variations(2) {
        let (arena, shadow) = (Arena::new(64), Shadow::default());
        run(launch, || {
            let stack = Probe(&arena);
            let frame = arena.stack().push_coalesced(32 * 16, Memory::PreferShared);
            let mine = frame.wrapping_add(16 * gpu::lane() as usize);
            if gpu::lane() == 0 {
                stack.pop(frame);
                let next = stack.push(32 * 16);
                Lanes::lowest(32).sync();
                shadow.claim(next, 32 * 16, 16);
                Lanes::lowest(32).sync();
                stack.pop(next);
            } else {
                shadow.claim(mine, 16, 16);
                Lanes::lowest(32).sync();
                Lanes::lowest(32).sync();
                shadow.release(mine);
                stack.pop(frame);
            }
        });
        arena.assert_empty();
    }
}

#[test]
fn a_failed_allocation_stops_the_kernel_and_names_the_cause() {
    for launch in Launch::new(2, 64).variations(1) {
        let arena = Arena::new(8);
        assert_stops(launch, "out of device memory for the data-sharing stack", || {
            loop {
                Probe(&arena).push(1000);
            }
        });
    }
}

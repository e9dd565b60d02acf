//! Seeded random programs of pushes and pops, checked against the shadow model.

use crate::arena::Arena;
use crate::run;
use crate::shadow::{Shadow, frame_alignment};
use fastrand::Rng;
use std::cell::Cell;
use warpstack::gpu::{self, Axis};
use warpstack::stack::{Memory, Reclaim, Stack};
use warpstack_sim::Launch;

fn random_size(random: &mut Rng) -> usize {
    match random.u32(..40) {
        0 => 0,
        1 => random.usize(..20_000),
        2..10 => 1 << random.u32(..11),
        _ => random.usize(..200),
    }
}

/// One lane's program. It draws from its warp's dice while it is in step with the warp.
fn wander(stack: Stack, shadow: &Shadow, seed: u64, steps: usize) {
    let warp = u64::from(gpu::block_id(Axis::X) << 8 | gpu::warp_of(gpu::thread_index()));
    let mut warp_dice = Rng::with_seed(seed << 32 | warp << 8);
    let mut lane_dice = Rng::with_seed(warp_dice.u64(..) + u64::from(gpu::lane()));
    let mut frames = Vec::new();
    let pop = |frame| {
        shadow.release(frame);
        // SAFETY: this lane's live frame.
        unsafe { stack.pop(frame) };
    };
    for _ in 0..steps {
        let mut shared = warp_dice.fork();
        let dice = if shared.u32(..4) == 0 { &mut lane_dice } else { &mut shared };
        match dice.u32(..16) {
            0..8 => {
                let (bytes, memory) = (
                    random_size(dice),
                    [Memory::PreferShared, Memory::Global][dice.usize(..8) / 7],
                );
                let frame = stack.push(bytes, memory);
                shadow.claim(frame, bytes, frame_alignment(bytes));
                frames.push(frame);
            }
            8 if !frames.is_empty() => pop(frames.remove(dice.usize(..frames.len()))),
            9 => {}
            _ => frames.pop().into_iter().for_each(pop),
        }
    }
    frames.into_iter().rev().for_each(pop);
}

#[test]
fn random_programs_never_overlap_or_leak() {
    for (blocks, threads, steps) in [(5, 1, 300), (3, 45, 60), (2, 130, 30), (1, 1024, 6)] {
        for launch in Launch::new(blocks, threads).variations(4) {
            let (arena, shadow) = (Arena::new(2048), Shadow::default());
            let reclaim = [Reclaim::WhenEmpty, Reclaim::AtExit][launch.seed as usize % 2];
            let stack = arena.stack().reclaiming(reclaim);
            run(launch, || {
                wander(stack, &shadow, launch.seed, steps);
                if reclaim == Reclaim::AtExit {
                    stack.exit_thread();
                }
            });
            arena.assert_empty();
        }
    }
}

/// Each lane always has a frame or two, and frees the older first, so the top of the stack is always
/// live. A stack that reclaims only from its top grows without bound here.
#[test]
fn memory_follows_the_live_frames_whatever_the_history() {
    for launch in Launch::new(1, 8).variations(1) {
        let (arena, shadow) = (Arena::new(256), Shadow::default());
        let most_slots = Cell::new(0);
        run(launch, || {
            let mut random = Rng::with_seed(gpu::lane().into());
            let mut push = || {
                let bytes = random.usize(1000..3000);
                let frame = arena.stack().push(bytes, Memory::PreferShared);
                shadow.claim(frame, bytes, 16);
                frame
            };
            let mut older = push();
            for round in 0..=1000 {
                let newer = (round < 1000).then(&mut push);
                shadow.release(older);
                // SAFETY: this lane's live frame.
                unsafe { arena.stack().pop(older) };
                older = newer.unwrap_or(older);
                if round % 50 == 0 {
                    most_slots.set(most_slots.get().max(arena.live_blocks()));
                }
            }
        });
        assert!(most_slots.get() <= 2 * 8 + 1, "{} slots for 16 frames", most_slots.get());
        assert_eq!(shadow.totals(), (0, 0));
        arena.assert_empty();
    }
}

#[test]
fn recursion_goes_thousands_deep_and_frames_reach_many_mebibytes() {
    for (threads, bytes, depth) in [(3, 72, 5000), (2, 9 << 20, 3)] {
        for launch in Launch::new(1, threads).variations(1) {
            let (arena, shadow) = (Arena::new(1024), Shadow::default());
            run(launch, || {
                let frames: Vec<_> =
                    (0..depth).map(|_| arena.stack().push(bytes, Memory::PreferShared)).collect();
                frames.iter().for_each(|&frame| shadow.claim(frame, bytes, frame_alignment(bytes)));
                for frame in frames.into_iter().rev() {
                    shadow.release(frame);
                    // SAFETY: this lane's live frame.
                    unsafe { arena.stack().pop(frame) };
                }
            });
            arena.assert_empty();
        }
    }
}

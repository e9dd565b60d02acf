//! Seeded random allocations and frees, checked against the shadow model.

use crate::arena::Arena;
use crate::run;
use crate::shadow::{Shadow, holds};
use fastrand::Rng;
use std::cell::RefCell;
use warpstack::gpu::{self, Axis};
use warpstack_sim::Launch;

fn random_size(random: &mut Rng) -> usize {
    match random.u32(..100) {
        0 => 0,
        1 => random.usize(..300_000),
        2..10 => random.usize(..40_000),
        10..40 => 64,
        _ => random.usize(..2000),
    }
}

/// Lanes share one pool of blocks, so most are freed by another warp. A small heap often runs out.
fn churn(slabs: usize, launch: Launch) {
    let (arena, shadow, pool) = (Arena::new(slabs), Shadow::default(), RefCell::new(Vec::new()));
    let keep = |block: *mut u8, bytes, align| {
        shadow.claim(block, bytes, align);
        pool.borrow_mut().push(block);
    };
    let take = |random: &mut Rng| {
        let mut pool = pool.borrow_mut();
        let index = random.usize(..pool.len().max(1));
        (!pool.is_empty()).then(|| pool.swap_remove(index))
    };
    run(launch, || {
        let warp = u64::from(gpu::block_id(Axis::X) << 8 | gpu::warp_of(gpu::thread_index()));
        let mut warp_dice = Rng::with_seed(launch.seed << 32 | warp << 8);
        let mut lane_dice = Rng::with_seed(warp_dice.u64(..) + u64::from(gpu::lane()));
        for _ in 0..25 {
            let mut shared = warp_dice.fork();
            let dice = if shared.bool() { &mut lane_dice } else { &mut shared };
            let (action, bytes) = (dice.u32(..20), random_size(dice));
            let align = if action == 0 { 1 << dice.u32(..18) } else { 16 };
            if action < 10 {
                let block = arena.allocate_aligned(bytes, align);
                assert!(!block.is_null() || slabs < 1000, "{bytes} bytes were refused");
                (!block.is_null()).then(|| keep(block, bytes, align.max(16)));
            } else if let Some(block) = take(dice) {
                let (old_bytes, fill) = shadow.release(block);
                // SAFETY: the block left the pool, so it is this lane's.
                let moved = unsafe {
                    if action > 11 {
                        arena.free(block);
                        continue;
                    }
                    arena.reallocate(block, bytes, 16)
                };
                let (block, bytes) =
                    if moved.is_null() { (block, old_bytes) } else { (moved, bytes) };
                assert!(holds(block, bytes.min(old_bytes), fill));
                keep(block, bytes, 16);
            }
        }
    });
    assert_eq!(arena.live_blocks(), shadow.totals().0);
    run(launch, || {
        while let Some(block) = take(&mut Rng::with_seed(gpu::lane().into())) {
            shadow.release(block);
            // SAFETY: the block left the pool, so it is this lane's.
            unsafe { arena.free(block) };
        }
    });
    arena.assert_empty();
    assert!(cfg!(feature = "no-reclaim") || !arena.allocate(arena.capacity()).is_null());
}

#[test]
fn blocks_never_overlap_or_leak() {
    Launch::new(6, 100).variations(4).for_each(|launch| churn(4200, launch));
}

#[test]
fn nor_do_they_in_a_heap_that_keeps_running_out() {
    Launch::new(4, 70).variations(3).for_each(|launch| churn(24, launch));
}

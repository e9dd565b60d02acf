//! The heap's contracts, one at a time.

use crate::arena::Arena;
use crate::shadow::{Shadow, holds};
use crate::{assert_stops, run};
use std::cell::RefCell;
use warpstack::gpu;
use warpstack::heap::SLAB_BYTES;
use warpstack_sim::Launch;

fn free_all(arena: &Arena, blocks: impl IntoIterator<Item = *mut u8>) {
    // SAFETY: the tests pass their own live blocks.
    blocks.into_iter().for_each(|block| unsafe { arena.free(block) });
}

/// Has every thread allocate `bytes` until it is refused.
fn exhaust(arena: &Arena, launch: Launch, bytes: usize) -> Vec<*mut u8> {
    let blocks = RefCell::new(Vec::new());
    run(launch, || {
        while let Some(block) = Some(arena.allocate(bytes)).filter(|block| !block.is_null()) {
            blocks.borrow_mut().push(block);
        }
    });
    blocks.into_inner()
}

#[test]
fn a_request_fails_only_when_no_slab_is_free_and_the_heap_works_afterwards() {
    for bytes in [512, 4096, 32 << 10, 64 << 10, 192 << 10] {
        for launch in Launch::new(5, 64).variations(1) {
            let arena = Arena::new(70);
            for _ in 0..2 {
                let blocks = exhaust(&arena, launch, bytes);
                match bytes {
                    ..=SLAB_BYTES => assert_eq!(blocks.len() * bytes, arena.capacity()),
                    _ => assert!(blocks.len() * bytes > arena.capacity() * 3 / 4),
                }
                free_all(&arena, blocks);
                arena.assert_empty();
            }
        }
    }
}

#[test]
fn an_empty_slab_serves_another_class_unless_reclaiming_is_off() {
    let arena = Arena::new(8);
    free_all(&arena, exhaust(&arena, Launch::new(2, 32), 1024));
    let expected = if cfg!(feature = "no-reclaim") { 0 } else { arena.capacity() };
    assert_eq!(exhaust(&arena, Launch::new(2, 32), 8192).len() * 8192, expected);
}

#[test]
fn a_freed_chunk_is_reused_while_its_neighbours_live() {
    let arena = Arena::new(2);
    let blocks = exhaust(&arena, Launch::new(1, 32), 256);
    for &block in blocks.iter().step_by(37) {
        free_all(&arena, [block]);
        assert_eq!(arena.allocate(256), block);
    }
}

#[test]
fn a_warp_that_allocates_and_frees_in_a_loop_gets_its_own_chunks_back() {
    let arena = Arena::new(4);
    run(Launch::new(1, 1), || {
        let blocks = [(); 3].map(|()| arena.allocate(64));
        for _ in 0..5 {
            free_all(&arena, [blocks[1]]);
            assert_eq!(arena.allocate(64), blocks[1]);
        }
        free_all(&arena, blocks);
    });
    arena.assert_empty();
}

#[test]
fn impossible_requests_return_null() {
    let arena = Arena::new(8);
    for launch in Launch::new(2, 64).variations(1) {
        run(launch, || {
            for bytes in
                [arena.capacity() + 1, 1 << 48, isize::MAX as usize, usize::MAX - 8, usize::MAX]
            {
                assert!(arena.allocate(bytes).is_null());
            }
            for align in [0, 3, 48, 1 << 50, 1 << 63] {
                assert!(arena.allocate_aligned(16, align).is_null());
            }
            assert!(arena.allocate_zeroed(1 << 32, 1 << 32, 16).is_null());
        });
    }
    arena.assert_empty();
}

#[test]
fn every_lane_may_want_another_size() {
    for launch in Launch::new(1, 64).variations(2) {
        let (arena, shadow) = (Arena::new(512), Shadow::default());
        run(launch, || {
            let bytes = 1.23f64.powi(gpu::thread_index() as i32) as usize - 1;
            let block = arena.allocate_zeroed(bytes, 1, 16);
            assert!(holds(block, bytes, 0));
            shadow.claim(block, bytes, 16);
            gpu::barrier();
            shadow.release(block);
            free_all(&arena, [block]);
        });
        arena.assert_empty();
    }
}

#[test]
fn calloc_clears_what_an_earlier_block_left() {
    let (arena, shadow) = (Arena::new(1), Shadow::default());
    let blocks = exhaust(&arena, Launch::new(1, 1), 1000);
    blocks.iter().for_each(|&block| shadow.claim(block, 1000, 16));
    free_all(&arena, blocks);
    assert!((0..60).all(|_| holds(arena.allocate_zeroed(125, 8, 16), 1000, 0)));
}

#[test]
fn a_failed_realloc_keeps_the_old_block() {
    let (arena, shadow) = (Arena::new(4), Shadow::default());
    for bytes in [100, 100_000] {
        let block = arena.allocate(bytes);
        shadow.claim(block, bytes, 16);
        for refused in [arena.capacity() + 1, usize::MAX] {
            // SAFETY: a live block.
            assert!(unsafe { arena.reallocate(block, refused, 16) }.is_null());
        }
        shadow.release(block);
        free_all(&arena, [block]);
    }
}

#[test]
fn a_run_grows_and_shrinks_in_place() {
    let arena = Arena::new(64);
    let block = arena.allocate(2 * SLAB_BYTES);
    for slabs in [9, 64, 3] {
        // SAFETY: a live block.
        assert_eq!(unsafe { arena.reallocate(block, slabs * SLAB_BYTES, 16) }, block);
        assert_eq!(arena.held(), slabs * SLAB_BYTES);
    }
}

#[test]
fn freeing_what_is_not_a_live_block_stops() {
    let mut local = 0u8;
    let local = &raw mut local;
    for bytes in [48, 4096, 200_000] {
        let misuses: [&dyn Fn(*mut u8) -> Vec<*mut u8>; 5] = [
            &|block| vec![block, block],
            &|block| vec![block.wrapping_add(16)],
            &|block| vec![block.wrapping_add(3 * bytes)],
            &|block| vec![block.wrapping_add(SLAB_BYTES)],
            &|_| vec![local],
        ];
        for (misuse, with_neighbour) in
            misuses.into_iter().flat_map(|misuse| [(misuse, false), (misuse, true)])
        {
            let arena = Arena::new(16);
            assert_stops(Launch::new(1, 1), "not the start of a live block", || {
                let block = arena.allocate(bytes);
                with_neighbour.then(|| arena.allocate(bytes));
                free_all(&arena, misuse(block));
            });
        }
    }
}

#[test]
fn two_lanes_freeing_one_block_together_stops() {
    for launch in Launch::new(1, 2).variations(4) {
        let arena = Arena::new(4);
        let block = arena.allocate(64);
        assert_stops(launch, "not the start of a live block", || free_all(&arena, [block]));
    }
}

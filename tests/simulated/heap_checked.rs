//! The guards and the poison of the checked build's blocks.

use crate::arena::Arena;
use crate::shadow::holds;
use crate::{assert_stops, run};
use warpstack::heap::{Checked, guard::POISON};
use warpstack_sim::Launch;

#[test]
fn a_write_beside_a_block_is_reported_when_it_is_freed_or_resized() {
    for (bytes, offset) in [(40, -1), (40, 40), (40, 167), (0, 0), (100_000, 100_000)] {
        for resize in [false, true] {
            let arena = Arena::new(8);
            let heap = Checked(&arena);
            // SAFETY: the write is within the guards, and the block is live.
            assert_stops(
                Launch::new(1, 1),
                &format!("overran the block of {bytes} bytes"),
                || unsafe {
                    let block = heap.allocate(bytes);
                    block.offset(offset).write(0);
                    if resize { _ = heap.reallocate(block, 8, 16) } else { heap.free(block) }
                },
            );
        }
    }
}

#[test]
fn blocks_keep_their_contents_and_alignment_and_are_poisoned_when_freed() {
    let arena = Arena::new(8);
    let heap = Checked(&arena);
    // SAFETY: each block is live when it is passed.
    run(Launch::new(1, 1), || unsafe {
        let block = heap.allocate_zeroed(3, 13, 4096);
        assert!(block as usize % 4096 == 0 && holds(block, 39, 0));
        block.write_bytes(5, 39);
        assert!(heap.reallocate(block, usize::MAX - 100, 16).is_null());
        let moved = heap.reallocate(block, 500, 16);
        assert!(holds(moved, 39, 5) && holds(block, 39, POISON));
        heap.free(moved);
    });
    arena.assert_empty();
}

#[test]
fn freeing_what_is_not_a_live_block_stops() {
    for offset in [0, 16, 128] {
        let arena = Arena::new(4);
        let heap = Checked(&arena);
        // SAFETY: the bad free is refused before it has an effect.
        assert_stops(Launch::new(1, 1), "not the start of a live block", || unsafe {
            let [block, _neighbour] = [512; 2].map(|bytes| heap.allocate(bytes));
            heap.free(block.add(offset));
            heap.free(block);
        });
    }
}

//! Model checks of the slab guard: the last free against revival against reuse by another class.
//!
//! shuttle switches threads at every atomic operation of the shipped code. A checked build has the same
//! slabs, and so would repeat the same schedules.

#![cfg(not(feature = "checked"))]

use crate::arena::Arena;
use crate::shadow::Shadow;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Runner, thread};
use std::sync::Arc;
use warpstack::gpu::cpu::{self, Machine, Place, TeamMemory};
use warpstack::heap::{Heap, SLAB_BYTES};

/// Makes each of shuttle's threads a block of one lane. They all share a multiprocessor's cursors.
struct Model;

impl Machine for Model {
    fn place(&self) -> Place {
        Place { warp_width: 1, block_threads: 1, grid_blocks: 1, ..Place::default() }
    }

    fn team_memory(&self) -> *mut TeamMemory {
        unreachable!("the heap uses no shared memory")
    }

    fn pause(&self) {
        thread::yield_now();
    }

    fn stop(&self, message: String) -> ! {
        panic!("{message}")
    }

    fn step(&self) {
        thread::sleep(std::time::Duration::ZERO);
    }
}

/// Allocates `bytes` if the heap has them, and frees them again.
fn borrow(heap: &Heap, shadow: &Shadow, bytes: usize) {
    let block = heap.allocate(bytes);
    if !block.is_null() {
        shadow.claim(block, 16, 16);
        let last = block.wrapping_add(bytes - 16);
        shadow.claim(last, 16, 16);
        Model.step();
        [block, last].into_iter().for_each(|end| _ = shadow.release(end));
        // SAFETY: just allocated.
        unsafe { heap.free(block) };
    }
}

/// One thread frees a slab's last chunk while others allocate `rivals` in a heap of `slabs`.
fn check(slabs: usize, rivals: &'static [usize]) {
    let arena = Arc::new(Arena::new(slabs));
    let scenario = move || {
        let shadow = Arc::new(Shadow::default());
        let last_chunk = arena.allocate(16 << 10) as usize;
        let threads: Vec<_> = (rivals.iter())
            .map(|&bytes| {
                let (arena, shadow) = (arena.clone(), shadow.clone());
                thread::spawn(move || (0..2).for_each(|_| borrow(&arena, &shadow, bytes)))
            })
            .collect();
        assert_ne!(last_chunk, 0);
        // SAFETY: just allocated.
        unsafe { arena.free(last_chunk as *mut u8) };
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        // The next schedule starts from the cursors and sets that this one left.
        arena.assert_empty();
    };
    cpu::with_machine(&Model, || {
        Runner::new(RandomScheduler::new_from_seed(1, 3000), Default::default())
            .run(scenario.clone());
        Runner::new(PctScheduler::new_from_seed(1, 4, 3000), Default::default()).run(scenario);
    });
}

#[test]
fn the_last_free_races_a_revival() {
    check(1, &[16 << 10, 16 << 10]);
}

#[test]
#[cfg_attr(feature = "no-reclaim", ignore = "slabs keep their class")]
fn the_last_free_races_a_revival_and_another_class() {
    check(1, &[16 << 10, 32 << 10]);
    check(2, &[16 << 10, 32 << 10, 32 << 10]);
}

#[test]
#[cfg_attr(feature = "no-reclaim", ignore = "slabs keep their class")]
fn the_last_free_races_a_revival_and_a_run() {
    check(2, &[16 << 10, 2 * SLAB_BYTES, SLAB_BYTES]);
}

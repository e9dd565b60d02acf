//! The chain of slots, seen through its public layout. A checked build pads frames, and so differs.

#![cfg(not(feature = "checked"))]

use crate::arena::Arena;
use crate::run;
use std::mem::size_of;
use warpstack::gpu::{self, TeamArea};
use warpstack::stack::{Memory, Reclaim, Slot};
use warpstack_sim::Launch;

/// One lane's view of its stack.
pub struct Probe<'a>(pub &'a Arena);

impl Probe<'_> {
    pub fn push(&self, bytes: usize) -> *mut u8 {
        self.0.stack().push(bytes, Memory::PreferShared)
    }

    pub fn pop(&self, frame: *mut u8) {
        // SAFETY: the tests pop each of their frames once.
        unsafe { self.0.stack().pop(frame) }
    }

    pub fn slot(&self) -> *mut Slot {
        self.0.stack().current_slot()
    }
}

pub fn head(slot: *mut Slot) -> Slot {
    // SAFETY: the tests pass slots of their own chain.
    unsafe { slot.read() }
}

pub fn in_shared_memory<T>(pointer: *mut T) -> bool {
    let area = gpu::team_memory(TeamArea::Stack);
    (area..area.wrapping_add(TeamArea::Stack.bytes())).contains(&pointer.cast())
}

/// Runs `test` on a block of one thread, and checks that it leaves the heap empty.
pub fn alone(test: impl Fn(&Probe)) {
    let arena = Arena::new(256);
    run(Launch::new(1, 1), || test(&Probe(&arena)));
    arena.assert_empty();
}

#[test]
fn a_slot_holds_several_frames_one_after_another() {
    alone(|stack| {
        let frames = [48; 20].map(|bytes| stack.0.stack().push(bytes, Memory::Global));
        let slot = stack.slot();
        assert_eq!(frames[0], slot.cast::<u8>().wrapping_add(size_of::<Slot>()));
        assert!(frames.windows(2).all(|pair| pair[1] == pair[0].wrapping_add(48)));
        assert!(frames[19].wrapping_add(48) <= head(slot).data_end);
        assert_eq!(stack.0.live_blocks(), 1);
        frames.into_iter().rev().for_each(|frame| stack.pop(frame));
    });
}

#[test]
fn the_root_slot_honours_use_shared_memory() {
    alone(|stack| {
        for (memory, shared) in [(Memory::PreferShared, true), (Memory::Global, false)] {
            let frame = stack.0.stack().push(64, memory);
            assert_eq!((in_shared_memory(frame), in_shared_memory(stack.slot())), (shared, shared));
            stack.pop(frame);
        }
    });
}

#[test]
fn crossing_an_edge_in_a_loop_reuses_the_spare_slot() {
    alone(|stack| {
        let base = stack.push(16);
        let root = stack.slot();
        let first = stack.push(6000);
        let spare = stack.slot();
        stack.pop(first);
        for _ in 0..10 {
            // The slot is still allocated and linked, so the heap had no part in the next push.
            assert_eq!((stack.slot(), head(root).next, stack.0.live_blocks()), (root, spare, 1));
            assert!(!stack.0.drain_cache() || stack.0.live_blocks() == 1);
            assert_eq!((stack.push(6000), stack.slot()), (first, spare));
            stack.pop(first);
        }
        stack.pop(base);
    });
}

#[test]
fn a_spare_slot_that_is_too_small_is_released() {
    alone(|stack| {
        let base = stack.push(16);
        let root = stack.slot();
        stack.pop(stack.push(6000));
        let large = stack.push(20_000);
        let slot = stack.slot();
        assert!(large.wrapping_add(20_000) <= head(slot).data_end);
        assert_eq!((head(root).next, head(slot).prev, stack.0.live_blocks()), (slot, root, 1));
        [large, base].into_iter().for_each(|frame| stack.pop(frame));
    });
}

#[test]
fn each_slot_restores_the_stack_pointer_of_the_one_before() {
    alone(|stack| {
        let mut levels = vec![(stack.push(112), 112, stack.slot())];
        for bytes in [5008, 20_016, 30_000, 40_016, 50_000] {
            let &(frame, size, slot) = levels.last().unwrap();
            levels.push((stack.push(bytes), bytes, stack.slot()));
            let entered = head(stack.slot());
            assert_eq!(
                (entered.prev, entered.prev_slot_stack_ptr),
                (slot, frame.wrapping_add(size))
            );
        }
        while let [.., (below, size, slot), (frame, ..)] = levels[..] {
            stack.pop(frame);
            let next = stack.push(16);
            assert_eq!((stack.slot(), next), (slot, below.wrapping_add(size)));
            stack.pop(next);
            levels.pop();
        }
        stack.pop(levels[0].0);
    });
}

#[test]
fn an_empty_slot_leaves_the_middle_of_the_chain() {
    alone(|stack| {
        let [first, middle, last] = [30_000; 3].map(|bytes| stack.push(bytes));
        let slot = stack.slot();
        stack.pop(middle);
        assert_eq!(stack.0.live_blocks(), 2);
        assert_eq!(head(slot).prev_slot_stack_ptr, first.wrapping_add(30_000));
        assert_eq!(head(head(slot).prev).next, slot);
        [first, last].into_iter().for_each(|frame| stack.pop(frame));
    });
}

#[test]
fn an_emptied_stack_keeps_no_slot_and_the_heap_can_take_the_parked_one() {
    alone(|stack| {
        let frames = [16, 6000, 20_000, 30_000].map(|bytes| stack.push(bytes));
        frames.into_iter().rev().for_each(|frame| stack.pop(frame));
        assert_eq!((stack.slot(), stack.0.live_blocks()), (std::ptr::null_mut(), 1));
        if !cfg!(feature = "no-reclaim") {
            let everything = stack.0.allocate(stack.0.capacity());
            assert!(!everything.is_null());
            // SAFETY: just allocated.
            unsafe { stack.0.free(everything) };
        }
    });
}

#[test]
fn with_a_hook_at_exit_an_emptied_stack_keeps_its_slot_until_then() {
    alone(|probe| {
        let stack = probe.0.stack().reclaiming(Reclaim::AtExit);
        let frame = stack.push(6000, Memory::Global);
        // SAFETY: just pushed.
        unsafe { stack.pop(frame) };
        probe.0.drain_cache();
        assert_eq!(probe.0.live_blocks(), 1);
        stack.exit_thread();
        probe.0.drain_cache();
        assert_eq!(probe.0.live_blocks(), 0);
    });
}

#[test]
fn a_small_frame_never_keeps_a_large_slot() {
    alone(|stack| {
        let [base, large, small] = [16, 1 << 20, 16].map(|bytes| stack.push(bytes));
        stack.pop(large);
        assert!(stack.0.live_bytes() <= 32 << 10);
        stack.pop(stack.push(1 << 20));
        let medium = stack.push(40_000);
        assert!(stack.0.live_bytes() <= 96 << 10);
        stack.pop(stack.push(8 << 20));
        assert!(stack.0.live_bytes() <= 96 << 10);
        [base, small, medium].into_iter().for_each(|frame| stack.pop(frame));
    });
}

#[test]
fn frames_that_an_earlier_block_left_in_shared_memory_are_ignored() {
    let arena = Arena::new(4);
    run(Launch { resident_blocks: 1, ..Launch::new(100, 1) }, || {
        let stack = Probe(&arena);
        assert!(stack.slot().is_null());
        assert!(in_shared_memory(stack.push(1000)));
    });
}

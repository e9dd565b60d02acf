//! Bad sizes and bad pops stop the kernel with a message.

use crate::arena::Arena;
use crate::assert_stops;
use std::cell::Cell;
use warpstack::gpu;
use warpstack::stack::Memory;
use warpstack_sim::Launch;

const BAD_POP: &str = "not a live frame";

/// Runs `misuse` with a push and an unchecked pop, and expects `cause`.
#[track_caller]
fn stops(threads: u32, cause: &str, misuse: impl Fn(&dyn Fn(usize) -> *mut u8, &dyn Fn(*mut u8))) {
    let arena = Arena::new(64);
    let push = |bytes| arena.stack().push(bytes, Memory::PreferShared);
    // SAFETY: the stack refuses the pops that break its contract.
    let pop = |frame| unsafe { arena.stack().pop(frame) };
    assert_stops(Launch::new(1, threads), cause, || misuse(&push, &pop));
}

#[test]
fn a_size_that_would_overflow_is_refused() {
    for bytes in [usize::MAX, usize::MAX - 15, 1 << 63, 1 << 59] {
        stops(32, &format!("a frame of {bytes} bytes"), |push, _| _ = push(bytes));
    }
}

#[test]
fn popping_an_empty_stack_stops() {
    stops(1, BAD_POP, |_, pop| pop(std::ptr::null_mut()));
}

#[test]
fn popping_twice_stops_wherever_the_frame_was() {
    for sizes in [[16, 16, 16], [16, 30_000, 30_000], [30_000; 3], [200_000; 3]] {
        for twice in 0..3 {
            stops(1, BAD_POP, |push, pop| {
                let frames = sizes.map(push);
                pop(frames[twice]);
                pop(frames[twice]);
            });
        }
    }
}

#[test]
fn popping_what_was_never_pushed_stops() {
    let mut local = 0u8;
    let local = &raw mut local;
    stops(1, BAD_POP, |push, pop| {
        push(16);
        pop(local);
    });
}

#[test]
fn popping_another_warps_frame_stops() {
    let foreign = Cell::new(std::ptr::null_mut());
    stops(33, BAD_POP, |push, pop| {
        let frame = push(5000);
        if gpu::thread_index() == 0 {
            foreign.set(frame);
        }
        gpu::barrier();
        if gpu::thread_index() == 32 {
            pop(foreign.get());
        }
    });
}

#[cfg(feature = "checked")]
mod checked {
    use super::*;

    #[test]
    fn popping_the_inside_of_a_frame_stops() {
        for offset in [1, 16, 128, 256] {
            stops(1, BAD_POP, |push, pop| pop(push(512).wrapping_add(offset)));
        }
    }

    #[test]
    fn popping_a_neighbouring_lanes_frame_stops() {
        stops(2, BAD_POP, |push, pop| {
            let frame = push(64) as u64;
            pop(gpu::Lanes::lowest(2).shuffle_wide(frame, 1 - gpu::lane()) as *mut u8);
        });
    }

    #[test]
    fn a_write_beside_a_frame_is_reported_at_its_pop() {
        for offset in [-1, 40, 100] {
            stops(1, "overran the frame of 40 bytes", |push, pop| {
                let frame = push(40);
                // SAFETY: within the frame's guards.
                unsafe { frame.offset(offset).write(0) };
                pop(frame);
            });
        }
    }

    #[test]
    fn a_thread_that_ends_with_frames_is_reported_and_its_neighbours_are_not() {
        let arena = Arena::new(8);
        let kernel = |ending_lane| {
            let stack = arena.stack();
            if gpu::lane() == 1 {
                [16, 5000, 20000]
                    .into_iter()
                    .for_each(|bytes| _ = stack.push(bytes, Memory::PreferShared));
            }
            gpu::barrier();
            if gpu::lane() == ending_lane {
                stack.end_thread();
            }
        };
        crate::run(Launch::new(1, 2), || kernel(0));
        crate::assert_stops(Launch::new(1, 2), "ended with 3 frames", || kernel(1));
    }

    #[test]
    fn a_popped_frame_is_poisoned() {
        let arena = Arena::new(4);
        crate::run(Launch::new(1, 1), || {
            let frame = arena.stack().push(40, Memory::PreferShared);
            // SAFETY: this lane's live frame.
            unsafe { arena.stack().pop(frame) };
            assert!(crate::shadow::holds(frame, 40, warpstack::heap::guard::POISON));
        });
    }
}

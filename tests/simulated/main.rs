//! The shipped heap, stack and OpenMP layer, run on the lane simulator.

#![cfg(not(feature = "vendor-heap"))]

mod arena;
mod heap;
mod heap_checked;
mod heap_races;
mod heap_stress;
mod shadow;
mod simulator;
mod stack_chain;
mod stack_faults;
mod stack_misuse;
mod stack_stress;

use warpstack_sim::{Failure, Launch};

/// Runs `kernel`, which must end well.
fn run(launch: Launch, kernel: impl Fn()) {
    launch.run(kernel).unwrap_or_else(|failure| panic!("{launch:?}: {failure}"));
}

/// Runs `kernel`, which must stop with a message that contains `cause`.
#[track_caller]
fn assert_stops(launch: Launch, cause: &str, kernel: impl Fn()) {
    match launch.run(kernel) {
        Err(Failure::Stopped(message)) if message.contains(cause) => {}
        other => panic!("{launch:?} should have stopped with {cause:?}, but gave {other:?}"),
    }
}

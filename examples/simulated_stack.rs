//! Runs the data-sharing stack on the lane simulator. Lanes recurse to different depths with frames
//! of different sizes, so they push together and pop apart.

use std::cell::Cell;
use warpstack::stack::{self, Memory};
use warpstack::{gpu, heap};
use warpstack_sim::{Failure, Launch};

/// Returns how many of its frames it found intact.
fn descend(depth: u32) -> u32 {
    let (bytes, mark) = (100 * (depth as usize + 1), gpu::thread_index() as u8);
    let frame = stack::global().push(bytes, Memory::PreferShared);
    // SAFETY: the frame has that many bytes, and is this thread's until it pops it.
    unsafe {
        frame.write_bytes(mark, bytes);
        let below = depth.checked_sub(1).map_or(0, descend);
        let intact = std::slice::from_raw_parts(frame, bytes).iter().all(|&byte| byte == mark);
        stack::global().pop(frame);
        below + u32::from(intact)
    }
}

fn main() -> Result<(), Failure> {
    let (pushed, intact) = (Cell::new(0), Cell::new(0));
    Launch::new(8, 128).run(|| {
        let depth = gpu::thread_index() % 10;
        let found = descend(depth);
        pushed.set(pushed.get() + depth + 1);
        intact.set(intact.get() + found);
    })?;
    heap::global().drain_cache();
    let left = heap::global().live_blocks();
    println!(
        "8 blocks of 128 threads pushed {} frames: {} intact, {left} slots left",
        pushed.get(),
        intact.get()
    );
    assert_eq!((intact.get(), left), (pushed.get(), 0));
    Ok(())
}

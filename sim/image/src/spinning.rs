//! Lets other lanes run at a program's own atomic and volatile accesses, and sees when it spins.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use warpstack::gpu::{self, cpu};

/// A loop that waits is recognised if it watches no more words than this.
const WATCHED_WORDS: usize = 4;
/// A loop that computes may read one unchanging word too, so it takes many reads to make a pause.
const REPEATS_PER_PAUSE: u32 = 512;

/// A lane's latest accesses.
#[derive(Default)]
struct History {
    /// Addresses, each with what was there.
    seen: [(usize, u64); WATCHED_WORDS],
    /// The accesses since the last that found something new.
    repeats: u32,
}

thread_local! {
    /// Those of this core's lanes, by multiprocessor and thread.
    static HISTORIES: RefCell<Vec<Vec<History>>> = const { RefCell::new(Vec::new()) };
}

fn entry<T: Default>(items: &mut Vec<T>, index: u32) -> &mut T {
    if items.len() <= index as usize {
        items.resize_with(index as usize + 1, T::default);
    }
    &mut items[index as usize]
}

/// Records that the lane found `value` at `address`, and returns its count of repeats.
fn record(address: usize, value: u64) -> u32 {
    HISTORIES.with_borrow_mut(|units| {
        let place = cpu::place();
        let history = entry(entry(units, place.multiprocessor), place.thread);
        if history.seen.contains(&(address, value)) {
            history.repeats = history.repeats.wrapping_add(1);
        } else {
            history.seen.rotate_right(1);
            (history.seen[0], history.repeats) = ((address, value), 0);
        }
        history.repeats
    })
}

kernel_entries! { "";
    // `warpstack cc` puts this call before each such access that reads.
    fn before_read(address: *mut u8, bytes: usize) {
        // SAFETY: the program is about to read these bytes.
        let byte = |index| unsafe { AtomicU8::from_ptr(address.add(index)) }.load(Relaxed);
        let value = (0..bytes).fold(0u64, |value, index| value.rotate_left(8) ^ u64::from(byte(index)));
        match record(address as usize, value) {
            0 => cpu::program_step(),
            repeats if repeats % REPEATS_PER_PAUSE == 0 => gpu::pause(),
            _ => {}
        }
    }

    fn before_write() {
        cpu::program_step();
    }
}

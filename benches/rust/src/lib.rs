//! The two operations of `benches/interfaces.c`, through `warpstack-device`.

#![no_std]

use core::alloc::{GlobalAlloc, Layout};
use core::mem::MaybeUninit;
use warpstack_device::{Frame, Heap};

/// Writes `value` to `place` and reads it back.
fn pass_through(place: &mut MaybeUninit<u32>, value: u32) -> u32 {
    // SAFETY: the place is the caller's, and is written first.
    unsafe {
        place.as_mut_ptr().write_volatile(value);
        place.as_ptr().read_volatile()
    }
}

/// Passes `value` through a frame of `bytes`.
#[unsafe(no_mangle)]
pub extern "C" fn through_frame(bytes: usize, value: u32) -> u32 {
    let mut frame = Frame::from_fn(bytes / size_of::<u32>(), |_| MaybeUninit::uninit());
    frame.first_mut().map_or(!value, |place| pass_through(place, value))
}

/// Passes `value` through a block of `bytes`.
#[unsafe(no_mangle)]
pub extern "C" fn through_block(bytes: usize, value: u32) -> u32 {
    let Ok(layout) = Layout::from_size_align(bytes.max(size_of::<u32>()), align_of::<u32>()) else {
        return !value;
    };
    // SAFETY: the block holds a word, is checked for null, and is freed with its own layout.
    unsafe {
        let block = Heap.alloc(layout);
        let Some(place) = block.cast::<MaybeUninit<u32>>().as_mut() else { return !value };
        let read = pass_through(place, value);
        Heap.dealloc(block, layout);
        read
    }
}

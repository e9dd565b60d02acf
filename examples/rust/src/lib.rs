//! Rust GPU code that uses warpstack's stack and heap. `main.c` calls it from a kernel.

#![no_std]

use core::alloc::{GlobalAlloc, Layout};
use warpstack_device::{Frame, Heap};

/// Counts the primes below `limit` with a sieve of just that size.
#[unsafe(no_mangle)]
pub extern "C" fn count_primes(limit: usize) -> usize {
    let mut is_prime = Frame::from_fn(limit, |number| number >= 2);
    let mut count = 0;
    for number in 0..limit {
        if is_prime.get(number) == Some(&true) {
            count += 1;
            let mut multiple = 2 * number;
            while let Some(composite) = is_prime.get_mut(multiple) {
                (*composite, multiple) = (false, multiple + number);
            }
        }
    }
    count
}

/// Passes `value` through a block of the heap that is aligned to 256 bytes and then grown.
#[unsafe(no_mangle)]
pub extern "C" fn through_heap(value: usize) -> usize {
    #[repr(align(256))]
    struct Wide(usize);
    // SAFETY: each block is checked for null, and freed with its own layout.
    unsafe {
        let block = Heap.alloc(Layout::new::<Wide>()).cast::<Wide>();
        if block.is_null() {
            return 0;
        }
        block.write(Wide(value));
        let grown = Heap.realloc(block.cast(), Layout::new::<Wide>(), size_of::<[Wide; 4]>());
        let (block, layout) = match grown.is_null() {
            true => (block, Layout::new::<Wide>()),
            false => (grown.cast(), Layout::new::<[Wide; 4]>()),
        };
        let value = (*block).0;
        Heap.dealloc(block.cast(), layout);
        value
    }
}

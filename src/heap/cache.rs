//! A bounded cache of chunks, one for each place where a warp can run.
//!
//! A stack that empties parks its slot here, and the next stack in that place takes it with one
//! uncontended operation. The heap drains the cache before it refuses a request.

use super::Heap;
use super::class::Class;
use super::metadata::{BySeat, MULTIPROCESSORS, SEATS, Seat};
use crate::gpu::DeviceWord;
use core::ptr::NonNull;

/// Parked chunks are aligned to this, which leaves room for the class in an entry's low bits.
const PARKED_ALIGN: usize = 128;

#[repr(C)]
pub struct Cache {
    entries: BySeat,
    /// A bit for each row of `entries` that may hold a chunk, so that a full heap refuses quickly.
    used_rows: [DeviceWord; MULTIPROCESSORS / 64],
}

/// A block of the heap, with its usable size.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Its first byte.
    pub start: NonNull<u8>,
    /// Its usable size.
    pub bytes: usize,
}

/// Left in an entry by `unpark`. It shows `park` that the row's bit is still set, because a drain
/// that clears the bit also zeroes the entry.
const VACATED: u64 = 1;

#[inline]
fn decode(entry: u64) -> Option<Block> {
    let start = NonNull::new((entry & !(PARKED_ALIGN as u64 - 1)) as *mut u8)?;
    let class = Class::from_index(entry as u32 % PARKED_ALIGN as u32)?;
    Some(Block { start, bytes: class.bytes() as usize })
}

impl Heap {
    /// Swaps `entry` with the caller's, using `swap`, and keeps the row's bit set.
    #[inline]
    fn exchange_entry(&self, entry: u64, swap: impl Fn(&DeviceWord, u64) -> u64) -> Option<Block> {
        let cache = &self.tables().cache;
        let seat = Seat::calling();
        let old = swap(seat.of(&cache.entries), entry);
        if old == 0 {
            cache.used_rows[seat.row / 64].fetch_or(1 << (seat.row % 64));
        }
        decode(old)
    }

    /// Allocates a block of at least `bytes` that can be parked.
    #[inline]
    pub fn allocate_block(&self, bytes: usize) -> Option<Block> {
        let bytes = bytes.next_multiple_of(PARKED_ALIGN);
        let start =
            NonNull::new(self.allocate_with(bytes, PARKED_ALIGN, Self::allocate_alone_inline))?;
        Some(Block { start, bytes: Self::usable_size(bytes) })
    }

    /// Frees such a block. One lane sees to a warp's slots, so neither looks for others to act with.
    ///
    /// # Safety
    /// As for [`Self::free`].
    #[inline(never)]
    pub unsafe fn free_block(&self, start: NonNull<u8>) {
        self.free_with(start.as_ptr(), Self::free_alone);
    }

    /// Takes the chunk parked in the caller's place. One smaller than `bytes` is freed instead.
    #[inline]
    pub fn unpark(&self, bytes: usize) -> Option<Block> {
        let block = self.exchange_entry(VACATED, DeviceWord::swap)?;
        if block.bytes < bytes {
            // SAFETY: the swap made the parked chunk the caller's.
            unsafe { self.free_block(block.start) };
        }
        (block.bytes >= bytes).then_some(block)
    }

    /// Frees `block`, keeping it for [`Self::unpark`] if it is a chunk.
    ///
    /// # Safety
    /// As for [`Self::free`]. The block is from [`Self::allocate_block`].
    #[inline]
    pub unsafe fn park(&self, block: Block) {
        let surplus = match Class::holding(block.bytes) {
            // Releases the caller's use of the chunk; the partner is the swap that takes it.
            Some(class) => self.exchange_entry(
                block.start.as_ptr() as u64 | class.index() as u64,
                DeviceWord::swap_release,
            ),
            None => Some(block),
        };
        if let Some(surplus) = surplus {
            // SAFETY: either the caller's block, or one that the swap made the caller's.
            unsafe { self.free_block(surplus.start) };
        }
    }

    /// Frees every parked chunk, and returns whether the cache may have held one.
    #[inline(never)]
    pub fn drain_cache(&self) -> bool {
        let cache = &self.tables().cache;
        let mut found = false;
        for (used, rows) in cache.used_rows.iter().zip(cache.entries.chunks_exact(64)) {
            let mut pending = used.load();
            while pending != 0 {
                let bit = pending.trailing_zeros() % 64;
                pending &= pending - 1;
                // The bit stays set through the first pass, so that other starved threads help
                // rather than give up. The second pass catches what was parked meanwhile.
                self.drain_row(&rows[bit as usize]);
                if used.fetch_and(!(1 << bit)) & 1 << bit != 0 {
                    self.drain_row(&rows[bit as usize]);
                }
                found = true;
            }
        }
        found
    }

    #[inline(never)]
    fn drain_row(&self, row: &[DeviceWord; SEATS]) {
        for entry in row.iter().filter(|entry| entry.load() != 0) {
            if let Some(block) = decode(entry.swap(0)) {
                // SAFETY: the swap made the parked chunk the caller's.
                unsafe { self.free_block(block.start) };
            }
        }
    }
}

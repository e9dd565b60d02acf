//! The layout of a slot.
//!
//! ```text
//! | Slot | frames ->          <- records | Trailer |
//!        ^ Data                          ^ DataEnd
//! ```

use crate::gpu::Lanes;
use core::ops::Range;

/// The head of a slot. `Data` follows it.
#[derive(Debug)]
#[repr(C)]
pub struct Slot {
    /// The next slot, or null in the tail.
    pub next: *mut Slot,
    /// The previous slot, or null in the root.
    pub prev: *mut Slot,
    /// Where the previous slot's frames end.
    pub prev_slot_stack_ptr: *mut u8,
    /// The end of `Data`.
    pub data_end: *mut u8,
}

/// What a slot keeps beyond `DataEnd`.
#[repr(C)]
pub(super) struct Trailer {
    /// The previous slot's newest record.
    pub prev_slot_record: *mut Record,
    /// The warp's cookie while the slot is in its chain, and 0 afterwards.
    pub owner: u64,
}

/// The frames that one group of lanes pushed together. They end where the next record's start.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Record {
    /// The stack pointer before the push.
    pub start: *mut u8,
    /// The lanes that have yet to pop.
    pub live: Lanes,
}

/// How far a slot is filled. A slot's newest record is always live.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Fill {
    pub stack_ptr: *mut u8,
    /// `DataEnd` in an empty slot.
    pub newest: *mut Record,
}

impl Fill {
    /// The address for `bytes` of frames at a multiple of `align`, if they fit with their record.
    #[inline]
    pub fn place(self, bytes: usize, align: usize) -> Option<*mut u8> {
        let gap = (self.stack_ptr as usize).wrapping_neg() & (align - 1);
        let room = self.newest as usize - self.stack_ptr as usize;
        (gap + bytes + size_of::<Record>() <= room).then(|| self.stack_ptr.wrapping_add(gap))
    }
}

/// A slot of a chain whose lock the caller holds. That makes every access here sound.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct SlotPtr(*mut Slot);

impl SlotPtr {
    /// Every slot from the heap starts at a multiple of this, the largest alignment of a frame.
    pub const ALIGN: usize = 128;
    /// A slot from the heap holds frames that are this much smaller than it, whatever their alignment.
    pub const OVERHEAD: usize = Self::ALIGN + size_of::<Record>() + size_of::<Trailer>();

    /// # Safety
    /// `start` is the start of a slot, or of memory for one, that only the caller is using.
    #[inline]
    pub unsafe fn at(start: *mut u8) -> Self {
        Self(start.cast())
    }

    /// Lays an unlinked slot of `bytes` out.
    #[inline]
    pub fn format(self, bytes: usize) {
        let (null, data_end) = (core::ptr::null_mut(), self.fill_when_empty(bytes).newest.cast());
        // SAFETY: see the type.
        unsafe {
            self.0.write(Slot {
                next: null,
                prev: null,
                prev_slot_stack_ptr: null.cast(),
                data_end,
            })
        };
    }

    /// Records that the warp enters this slot, which has the fill `empty`, from one with `prev_fill`.
    #[inline]
    pub fn enter(self, empty: Fill, prev_fill: Fill) {
        // SAFETY: see the type.
        unsafe {
            (*empty.newest.cast::<Trailer>()).prev_slot_record = prev_fill.newest;
            (*self.0).prev_slot_stack_ptr = prev_fill.stack_ptr;
        }
    }

    /// The size of this slot, which has the fill `empty`, and the fill of the previous one.
    #[inline]
    pub fn leave(self, empty: Fill) -> (usize, Fill) {
        // SAFETY: see the type.
        let newest = unsafe { (*empty.newest.cast::<Trailer>()).prev_slot_record };
        let bytes = empty.newest as usize + size_of::<Trailer>() - self.0 as usize;
        (bytes, Fill { stack_ptr: self.head().prev_slot_stack_ptr, newest })
    }

    #[inline]
    pub fn start(self) -> *mut u8 {
        self.0.cast()
    }

    #[inline]
    pub fn data(self) -> *mut u8 {
        self.0.wrapping_add(1).cast()
    }

    #[inline]
    fn head(self) -> Slot {
        // SAFETY: see the type.
        unsafe { self.0.read() }
    }

    #[inline]
    fn trailer(self) -> *mut Trailer {
        self.head().data_end.cast()
    }

    #[inline]
    fn empty_fill(self) -> Fill {
        Fill { stack_ptr: self.data(), newest: self.trailer().cast() }
    }

    /// The slot's whole size.
    #[inline]
    pub fn bytes(self) -> usize {
        self.leave(self.empty_fill()).0
    }

    /// The next slot. This one is not the tail.
    #[inline]
    pub fn next(self) -> Self {
        Self(self.head().next)
    }

    /// The previous slot. This one is not the root.
    #[inline]
    pub fn prev(self) -> Self {
        Self(self.head().prev)
    }

    /// Makes `next` follow this slot, or makes this slot the last.
    #[inline]
    pub fn link(self, next: Option<Self>) {
        // SAFETY: see the type.
        unsafe {
            (*self.0).next = next.map_or(core::ptr::null_mut(), |next| next.0);
            if let Some(next) = next {
                (*next.0).prev = self.0;
            }
        }
    }

    /// The fill of this slot, of `bytes`, when it is empty.
    #[inline]
    pub fn fill_when_empty(self, bytes: usize) -> Fill {
        Fill {
            stack_ptr: self.data(),
            newest: self.start().wrapping_add(bytes - size_of::<Trailer>()).cast(),
        }
    }

    /// The fill of the previous slot.
    #[inline]
    pub fn prev_fill(self) -> Fill {
        self.leave(self.empty_fill()).1
    }

    #[inline]
    pub fn set_prev_fill(self, fill: Fill) {
        self.enter(self.empty_fill(), fill);
    }

    /// Marks this slot, of `bytes`, with its warp's cookie, or with 0 as it leaves the chain.
    #[inline]
    pub fn set_owner(self, bytes: usize, cookie: u64) {
        // SAFETY: see the type.
        unsafe { (*self.fill_when_empty(bytes).newest.cast::<Trailer>()).owner = cookie };
    }

    /// This slot's records when it has `fill`, from the newest.
    #[inline]
    pub fn records(self, fill: &Fill) -> &[Record] {
        let count = (self.trailer() as usize - fill.newest as usize) / size_of::<Record>();
        // SAFETY: the records run from the newest to `DataEnd`.
        unsafe { core::slice::from_raw_parts(fill.newest, count) }
    }

    /// The record whose frames hold `frame` when this slot has `fill`, and those frames.
    #[inline]
    pub fn record_of(self, fill: Fill, frame: *mut u8) -> Option<(*mut Record, Range<*mut u8>)> {
        if !(self.data()..fill.stack_ptr).contains(&frame) {
            return None;
        }
        let records = self.records(&fill);
        let index = records.partition_point(|record| record.start > frame);
        let end = records.get(index.wrapping_sub(1)).map_or(fill.stack_ptr, |newer| newer.start);
        Some((fill.newest.wrapping_add(index), records.get(index)?.start..end))
    }

    /// This slot's fill without its `newest` record, which has `start`, and the dead ones under it.
    #[inline]
    pub fn trimmed(self, newest: *mut Record, start: *mut u8) -> Fill {
        let mut fill = Fill { stack_ptr: start, newest: newest.wrapping_add(1) };
        while fill.stack_ptr != self.data() {
            // SAFETY: see the type. A slot has a record until its stack pointer is back at `Data`.
            let Record { start, live: Lanes::NONE } = (unsafe { *fill.newest }) else { break };
            fill = Fill { stack_ptr: start, newest: fill.newest.wrapping_add(1) };
        }
        fill
    }
}

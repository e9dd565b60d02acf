//! A model of who owns which bytes. It shares no logic with the heap or the stack.

use std::collections::BTreeMap;
use std::sync::Mutex;

#[derive(Default)]
pub struct Shadow {
    /// The length and fill byte of each live range, by its start.
    live: Mutex<BTreeMap<usize, (usize, u8)>>,
}

impl Shadow {
    /// Records `bytes` at `start`, checks that they overlap nothing live, and fills them.
    pub fn claim(&self, start: *mut u8, bytes: usize, align: usize) {
        let (address, mut live) = (start as usize, self.live.lock().unwrap());
        assert!(
            address != 0 && address % align == 0,
            "{start:?} is not aligned to {align} for {bytes} bytes"
        );
        if let Some((&other, &(length, _))) = live.range(..address + bytes.max(1)).next_back() {
            assert!(
                other + length.max(1) <= address,
                "{bytes} bytes at {start:?} overlap {length} at {other:#x}"
            );
        }
        let fill = (live.len() + address / 16) as u8;
        live.insert(address, (bytes, fill));
        // SAFETY: the allocator under test just gave these bytes out.
        unsafe { start.write_bytes(fill, bytes) };
    }

    /// Checks that the range at `start` is intact, forgets it, and returns its length and fill byte.
    pub fn release(&self, start: *mut u8) -> (usize, u8) {
        let (bytes, fill) =
            self.live.lock().unwrap().remove(&(start as usize)).expect("a live range");
        assert!(holds(start, bytes, fill), "the {bytes} bytes at {start:?} were overwritten");
        (bytes, fill)
    }

    /// The number of live ranges, and their bytes.
    pub fn totals(&self) -> (usize, usize) {
        let live = self.live.lock().unwrap();
        (live.len(), live.values().map(|&(bytes, _)| bytes).sum())
    }
}

/// Whether the `bytes` at `start`, which are allocated, all equal `fill`.
pub fn holds(start: *mut u8, bytes: usize, fill: u8) -> bool {
    // SAFETY: the caller's memory.
    unsafe { std::slice::from_raw_parts(start, bytes) }.iter().all(|&byte| byte == fill)
}

/// The alignment that the stack promises for a frame of `bytes`.
pub fn frame_alignment(bytes: usize) -> usize {
    [128, 64, 32].into_iter().find(|align| bytes % align == 0).unwrap_or(16)
}

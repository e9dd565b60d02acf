//! The lanes' native stacks. Mapping one takes longer than most lanes live, so they are reused.

use crate::valgrind;
use corosensei::stack::{DefaultStack, Stack, StackPointer};
use std::sync::Mutex;

/// Twice what an NVIDIA GPU allows a thread. Only the pages that a lane uses cost memory.
const BYTES: usize = 1 << 20;
/// Stacks start this many different distances below a page's end, or they would share cache sets.
const STAGGERS: usize = 16;
const STAGGER_BYTES: usize = 256;

static SPARE: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

pub struct LaneStack {
    /// `None` only while it is dropped.
    memory: Option<DefaultStack>,
    base: StackPointer,
    limit: StackPointer,
}

impl LaneStack {
    pub fn for_thread(thread: u32) -> Self {
        let spare = SPARE.lock().expect("no holder panics").pop();
        let memory =
            spare.unwrap_or_else(|| DefaultStack::new(BYTES).expect("memory for a lane's stack"));
        let base = memory.base().get() - thread as usize % STAGGERS * STAGGER_BYTES;
        // Valgrind forbade the last lane's frames as they returned, and the first one is not pushed.
        valgrind::set_accessible((base - STAGGER_BYTES) as *mut u8..base as *mut u8, true);
        let base = StackPointer::new(base).expect("a stack is not at address 0");
        Self { base, limit: memory.limit(), memory: Some(memory) }
    }
}

// SAFETY: it is a `DefaultStack` with its guard page, less an aligned piece of its top.
unsafe impl Stack for LaneStack {
    fn base(&self) -> StackPointer {
        self.base
    }

    fn limit(&self) -> StackPointer {
        self.limit
    }
}

impl Drop for LaneStack {
    fn drop(&mut self) {
        SPARE.lock().expect("no holder panics").extend(self.memory.take());
    }
}

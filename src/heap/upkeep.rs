//! The kernel that a host runs on a heap between the program's own kernels.

use super::mailbox::MAX_GRANULES;
use super::{Link, Stats};
use crate::gpu;

/// What the host wants done.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Chore {
    /// Fills in [`Findings::stats`].
    Count,
    /// Gives up the granules that are free, and marks them in [`Findings::given_up`].
    Trim,
}

/// What a chore reports, in memory that the host can read.
#[repr(C)]
pub struct Findings {
    /// The heap's figures.
    pub stats: Stats,
    /// The host sets the granules that it has mapped. Those that it may unmap stay set.
    pub given_up: [bool; MAX_GRANULES],
}

impl Link {
    /// Does `chore`, unless the heap has never shown itself. All threads of one block call it.
    ///
    /// # Safety
    /// `findings` is writable, and no other kernel is using the heap.
    #[inline]
    pub unsafe fn upkeep(&self, chore: Chore, findings: *mut Findings) {
        let Some(heap) = self.heap() else { return };
        if gpu::thread_index() == 0 {
            match chore {
                // SAFETY: the caller's promise.
                Chore::Count => heap.count(unsafe { &mut (*findings).stats }),
                Chore::Trim => {
                    heap.settle_with_host();
                    heap.drain_cache();
                }
            }
        }
        gpu::barrier();
        let mut granule = gpu::thread_index() as usize;
        while chore == Chore::Trim && granule < MAX_GRANULES {
            // SAFETY: the caller's promise, and each thread has entries of its own.
            let given_up = unsafe { &mut (*findings).given_up[granule] };
            // A heap that has moved to a caller's region has left all of them.
            if *given_up && heap.mailbox().is_some() {
                *given_up = !cfg!(feature = "no-reclaim") && heap.retire(granule as u32);
            }
            granule += gpu::block_threads() as usize;
        }
    }
}

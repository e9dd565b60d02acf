//! A GPU made of this process's memory, whose kernels run on the lane simulator.
//!
//! What is not mapped faults, and new mappings of shelves hold garbage, as on a real one.

use anyhow::{Result, ensure};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use warpstack::heap::{Chore, EMBEDDED_BYTES, Findings, GRANULE_BYTES, Heap, Link, Tables};
use warpstack_host::{Device, Service, Settings};
use warpstack_sim::Launch;

pub struct FakeGpu {
    total: usize,
    /// Tests lower this for what the program itself allocates.
    pub free: AtomicUsize,
    /// While it is set, mapping hangs, as under a tool that holds the driver.
    pub stalled: AtomicBool,
    link: usize,
}

fn map_pages(address: usize, bytes: usize, access: i32) -> usize {
    let fixed = if address == 0 { 0 } else { libc::MAP_FIXED };
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | fixed;
    // SAFETY: new pages, or a replacement of pages that this module reserved.
    let start = unsafe { libc::mmap(address as *mut _, bytes, access, kind, -1, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    start as usize
}

fn zeroed(bytes: usize) -> *mut u8 {
    map_pages(0, bytes, libc::PROT_READ | libc::PROT_WRITE) as *mut u8
}

// SAFETY: each method does what it says with the process's own pages.
unsafe impl Device for FakeGpu {
    fn memory(&self) -> Result<(usize, usize)> {
        Ok((self.free.load(SeqCst), self.total))
    }

    fn reserve(&self, bytes: usize) -> Result<usize> {
        Ok(map_pages(0, bytes + (2 << 20), libc::PROT_NONE).next_multiple_of(2 << 20))
    }

    fn map(&self, address: usize, bytes: usize) -> Result<()> {
        while self.stalled.load(SeqCst) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        let taken = self.free.fetch_update(SeqCst, SeqCst, |free| free.checked_sub(bytes));
        ensure!(taken.is_ok(), "out of memory");
        map_pages(address, bytes, libc::PROT_READ | libc::PROT_WRITE);
        if bytes < GRANULE_BYTES {
            // SAFETY: just mapped.
            unsafe { (address as *mut u8).write_bytes(0x5a, bytes) };
        }
        Ok(())
    }

    fn unmap(&self, address: usize, bytes: usize) -> Result<()> {
        map_pages(address, bytes, libc::PROT_NONE);
        self.free.fetch_add(bytes, SeqCst);
        Ok(())
    }

    fn share(&self, bytes: usize) -> Result<*mut u8> {
        Ok(zeroed(bytes))
    }

    fn write_link(&self, link: &Link) -> Result<()> {
        // SAFETY: no kernel has run yet.
        unsafe { (self.link as *mut Link).copy_from(link, 1) };
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn upkeep(&self, chore: Chore, findings: *mut Findings) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(Launch::new(1, 64)
            .run(|| unsafe { (*(self.link as *const Link)).upkeep(chore, findings) })?)
    }
}

/// An image's heap on a GPU of its own, with its service.
pub struct Program {
    pub heap: Heap,
    pub service: &'static Service<FakeGpu>,
}

impl Program {
    pub fn start(gpu_bytes: usize, settings: Settings) -> Self {
        let (tables, link) = (zeroed(size_of::<Tables>()).cast(), zeroed(size_of::<Link>()));
        // SAFETY: all three are zeros, and are never unmapped.
        let heap = unsafe {
            let fit =
                |extra| Heap::in_region(tables, zeroed(2 * EMBEDDED_BYTES), EMBEDDED_BYTES + extra);
            let mut heaps = (0..EMBEDDED_BYTES).step_by(16 << 10).filter_map(fit);
            heaps.find(|heap| heap.capacity() == EMBEDDED_BYTES).unwrap().linked(link.cast())
        };
        let (free, stalled) = (gpu_bytes.into(), false.into());
        let gpu = FakeGpu { total: gpu_bytes, free, stalled, link: link as usize };
        Self { heap: heap.unwrap(), service: Service::start(gpu, settings).unwrap() }
    }

    pub fn gpu(&self) -> &FakeGpu {
        self.service.device()
    }

    /// The bytes that the heap has taken from the GPU since it started.
    pub fn taken(&self) -> usize {
        self.gpu().total - self.gpu().free.load(SeqCst)
    }

    /// Runs `kernel`, which must end well.
    pub fn run(&self, launch: Launch, kernel: impl Fn(&Heap)) {
        let outcome = self.service.launch(|| launch.run(|| kernel(&self.heap)));
        outcome.unwrap_or_else(|failure| panic!("{launch:?}: {failure}"));
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.gpu().stalled.store(false, SeqCst);
        self.service.stop();
    }
}

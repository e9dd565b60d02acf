//! Serves one heap: a thread answers its requests, and trimming takes back what is free.
//!
//! Unmapping may wait for running kernels, which may be waiting for the answering thread. So that
//! thread only ever maps, and trimming happens while none of the image's kernels runs.

use crate::supply::Supply;
use crate::{Device, Settings, lock, report};
use anyhow::Result;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use warpstack::gpu::Notice;
use warpstack::heap::{Chore, Findings, Mailbox, Stats};

/// The longest rest between looks at the mailbox. A GPU cannot wake a host thread, and each look
/// costs up to 50 µs.
const POLL: Duration = Duration::from_millis(10);
/// Requests come in bursts, so after one the mailbox is read without rest for this long.
const BURST: Duration = Duration::from_millis(5);
/// A heap is trimmed once no launch has begun or ended for one to two such periods.
const IDLE: Duration = Duration::from_millis(500);
/// What the driver may need beside an allocation of the program's.
const HEADROOM: usize = 256 << 20;

/// The host memory that the GPU reaches.
#[repr(C)]
struct Shared {
    mailbox: Mailbox,
    notice: Notice,
    findings: Findings,
}

/// The host's side of one heap. It lives as long as the program, because kernels hold its addresses.
pub struct Service<D> {
    device: D,
    shared: *mut Shared,
    /// Its lock also guards `Shared::findings`.
    supply: Mutex<Supply>,
    /// Launches hold it for reading.
    gate: RwLock<()>,
    /// How many times a launch has begun or ended.
    activity: AtomicU64,
    keeps_everything: bool,
    stopping: AtomicBool,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

// SAFETY: the mailbox is atomic, the notice has its flags, and the findings have a lock.
unsafe impl<D: Device> Sync for Service<D> {}

impl<D: Device> Service<D> {
    /// Starts serving. No kernel is using the heap.
    pub fn start(device: D, settings: Settings) -> Result<&'static Self> {
        let (free, total) = device.memory()?;
        let default = if settings.maps_in_advance { free / 4 } else { total };
        let supply = Supply::new(&device, settings.limit.unwrap_or(default).min(total))?;
        let shared = device.share(size_of::<Shared>())?.cast::<Shared>();
        // SAFETY: the memory is new and large enough, and all zeros is a valid `Shared`.
        unsafe { shared.write_bytes(0, 1) };
        let service: &Self = Box::leak(Box::new(Self {
            device,
            shared,
            supply: supply.into(),
            gate: RwLock::default(),
            activity: AtomicU64::default(),
            keeps_everything: settings.maps_in_advance,
            stopping: AtomicBool::default(),
            threads: Mutex::default(),
        }));
        if settings.maps_in_advance {
            lock(&service.supply).offer(&service.device, service.mailbox(), usize::MAX);
        }
        service.spawn(|service| service.answer_requests(&service.stopping))?;
        let link = lock(&service.supply).link(service.mailbox(), service.notice(), settings.stats);
        service.device.write_link(&link).inspect_err(|_| service.stop())?;
        Ok(service)
    }

    /// The GPU that it serves.
    pub fn device(&self) -> &D {
        &self.device
    }

    fn mailbox(&self) -> &Mailbox {
        // SAFETY: the device keeps shared memory for good.
        unsafe { &(*self.shared).mailbox }
    }

    fn notice(&self) -> *mut Notice {
        // SAFETY: only computes an address in the shared memory.
        unsafe { &raw mut (*self.shared).notice }
    }

    /// Prints the message of a kernel that is stopping, which lets it end.
    fn print_notice(&self) {
        let notice = self.notice();
        // SAFETY: the flags are atomic, and the device writes nothing after it has set its own.
        unsafe {
            if (*notice).posted.load() != (*notice).printed.load() {
                eprintln!("{}", report::describe_stop(&*notice));
                (*notice).printed.store(1);
            }
        }
    }

    fn spawn(&'static self, work: fn(&'static Self)) -> Result<()> {
        let thread = thread::Builder::new().name("warpstack".into()).spawn(move || work(self))?;
        lock(&self.threads).push(thread);
        Ok(())
    }

    fn answer_requests(&'static self, until: &AtomicBool) {
        let (mailbox, mut answered, mut quiet_since) = (self.mailbox(), false, Instant::now());
        while !until.load(SeqCst) {
            self.print_notice();
            if mailbox.asked.load() != mailbox.answered.load() {
                lock(&self.supply).answer(&self.device, mailbox);
                // Launches are counted only where they pass through `launch`.
                if !answered && self.activity.load(SeqCst) != 0 {
                    // Without this thread, the heap is still trimmed on demand.
                    _ = self.spawn(Self::trim_when_idle);
                }
                (answered, quiet_since) = (true, Instant::now());
            } else if answered && quiet_since.elapsed() < BURST {
                thread::yield_now();
            } else {
                // A rest thus delays a request by a small part of the time that led up to it.
                thread::park_timeout(POLL.min(quiet_since.elapsed() / 16));
            }
        }
    }

    fn trim_when_idle(&'static self) {
        let (mut seen, mut trimmed) = (0, 0);
        while !self.stopping.load(SeqCst) {
            let now = self.activity.load(SeqCst);
            // An error is a kernel's, which the program hears of by itself.
            if now == seen && now != trimmed && self.trim().unwrap_or(true) {
                trimmed = now;
            }
            seen = now;
            thread::park_timeout(IDLE);
        }
    }

    /// Runs `launch`, which starts a kernel of the image and need not wait for it.
    pub fn launch<T>(&'static self, launch: impl FnOnce() -> T) -> T {
        let _pass = self.gate.read();
        self.activity.fetch_add(1, SeqCst);
        let outcome = if self.stopping.load(SeqCst) { self.serve_during(launch) } else { launch() };
        self.activity.fetch_add(1, SeqCst);
        outcome
    }

    /// Serves a `launch` that comes after [`Self::stop`], as one from a static destructor does.
    fn serve_during<T>(&'static self, launch: impl FnOnce() -> T) -> T {
        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            let server = scope.spawn(|| self.answer_requests(&done));
            let outcome = launch();
            done.store(true, SeqCst);
            server.thread().unpark();
            outcome
        })
    }

    /// Runs `work` once the kernels have ended, unless some thread is launching one.
    ///
    /// The gate stays open during the wait, because one kernel may need a later one to end.
    fn between_kernels<T>(
        &self,
        work: impl FnOnce(&mut Supply, *mut Findings) -> Result<T>,
    ) -> Result<Option<T>> {
        let activity = self.activity.load(SeqCst);
        if self.gate.try_write().is_err() {
            return Ok(None);
        }
        self.device.synchronize()?;
        let Ok(_closed) = self.gate.try_write() else { return Ok(None) };
        // SAFETY: only computes an address in the shared memory.
        let findings = unsafe { &raw mut (*self.shared).findings };
        (self.activity.load(SeqCst) == activity)
            .then(|| work(&mut lock(&self.supply), findings))
            .transpose()
    }

    /// Gives the driver the granules that are free. Returns false if a launch was in the way.
    pub fn trim(&self) -> Result<bool> {
        let mailbox = self.mailbox();
        if mailbox.mapped.load() == 0 || self.keeps_everything {
            return Ok(true);
        }
        let trimmed = self.between_kernels(|supply, findings| {
            // No kernel waits for the answer to a last request.
            mailbox.answered.store(mailbox.asked.load());
            // SAFETY: the lock is held, and no kernel is using the heap.
            let given_up = unsafe {
                (*findings).given_up = supply.mapped;
                self.device.upkeep(Chore::Trim, findings)?;
                &(*findings).given_up
            };
            supply.take_back(&self.device, mailbox, given_up)
        })?;
        Ok(trimmed.is_some())
    }

    /// Trims the heap if it stands in the way of an allocation of the size that `bytes` works out.
    pub fn make_room(&self, bytes: impl FnOnce() -> usize) -> Result<()> {
        if self.mailbox().mapped.load() != 0 {
            let bytes = bytes();
            if bytes != 0 && self.device.memory()?.0 < bytes.saturating_add(HEADROOM) {
                self.trim()?;
            }
        }
        Ok(())
    }

    /// The heap's figures, if it has been used and no launch is in the way.
    pub fn stats(&self) -> Result<Option<Stats>> {
        // SAFETY: the lock is held, and no kernel is using the heap.
        let stats = self.between_kernels(|_, findings| unsafe {
            self.device.upkeep(Chore::Count, findings)?;
            Ok((&raw const (*findings).stats).read())
        })?;
        Ok(stats.filter(|stats| stats.limit != 0))
    }

    /// Ends its threads. The memory stays, because the image's destructors may still use it.
    pub fn stop(&self) {
        self.stopping.store(true, SeqCst);
        while let Some(thread) = { lock(&self.threads).pop() } {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

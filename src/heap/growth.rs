//! Growing into memory that the host maps while the kernel runs.
//!
//! Nothing here waits. A thread that lacks room does one step and tells its caller to search again,
//! so the lanes of a warp never hold each other up, and all starved threads share the work.

use super::mailbox::{GRANULE_SLABS, Mailbox};
use super::source::Source;
use super::{Heap, Shelf, clear_together};
use crate::gpu::{self, DeviceWord, Lanes};

const GRANULE_SHELVES: u64 = GRANULE_SLABS as u64 / 64;
/// How long the host may stay silent before the heap counts as full.
const PATIENCE_NANOSECONDS: u64 = 5_000_000_000;
/// How long a refusal stands for the launch that got it. Other programs may free memory meanwhile.
const REFUSAL_NANOSECONDS: u64 = 100_000_000;
/// Stands for no launch. Launches are recorded as their number plus one.
const NOBODY: u64 = 0;

/// The device's side of the exchange.
#[repr(C, align(128))]
pub struct Growth {
    /// Offered shelves that no thread has claimed. Threads that overdraw it put their unit back.
    unclaimed: DeviceWord,
    claimed: DeviceWord,
    /// Claimed shelves that have entered the free set.
    admitted: DeviceWord,
    /// Shelves that went back to the host.
    retired: DeviceWord,
    /// One past the highest slab that was ever admitted.
    extent: DeviceWord,
    /// Held by the one thread that reads the host's answer. It guards the words below.
    consulting: DeviceWord,
    offers_seen: DeviceWord,
    asked: DeviceWord,
    /// When the heap last asked, or last got an offer.
    asked_at: DeviceWord,
    /// The launch that waits for the answer. An empty answer to anyone else may be out of date.
    asked_by: DeviceWord,
    refused: DeviceWord,
    refused_at: DeviceWord,
}

impl Heap {
    #[inline]
    fn growth(&self) -> &Growth {
        &self.tables().growth
    }

    /// The mailbox, if a host serves this heap.
    #[inline]
    pub(super) fn mailbox(&self) -> Option<&Mailbox> {
        // SAFETY: the host keeps a mailbox that it has set alive.
        unsafe { self.link()?.mailbox.as_ref() }
    }

    /// No slab from this one on has ever had memory.
    #[inline]
    pub(super) fn extent(&self) -> u32 {
        let grown = self.mailbox().map_or(0, |_| self.growth().extent.load() as u32);
        grown.max(self.source.initial_slabs())
    }

    /// The slabs that have memory, or are about to.
    #[inline]
    pub(super) fn stock(&self) -> u32 {
        let shelves = |_| self.growth().claimed.load().wrapping_sub(self.growth().retired.load());
        self.source.initial_slabs() + 64 * self.mailbox().map_or(0, shelves) as u32
    }

    /// Grows if little is free, because searches slow down in a heap that is nearly full.
    #[inline]
    pub(super) fn grow_if_tight(&self) -> bool {
        self.mailbox().is_some() && 8 * self.taken_slabs() >= 7 * self.stock() && self.grow(1)
    }

    /// Takes a step towards room for `count` more slabs. Returns whether room has come or may come.
    #[inline(never)]
    pub(super) fn grow(&self, count: u32) -> bool {
        let Some(mailbox) = self.mailbox() else { return false };
        let needed = self.taken_slabs() + count;
        if needed > self.most_slabs() {
            return false;
        }
        let growth = self.growth();
        self.admit_shelves(mailbox, count.div_ceil(64))
            || self.consult(mailbox, needed)
            || growth.admitted.load() != growth.claimed.load()
    }

    /// Puts up to `most` offered shelves in the free set, and returns whether there was one.
    #[inline]
    fn admit_shelves(&self, mailbox: &Mailbox, most: u32) -> bool {
        let growth = self.growth();
        let mut admitted = 0;
        while admitted < most && growth.unclaimed.load() as i64 > 0 {
            if growth.unclaimed.fetch_sub(1) as i64 <= 0 {
                growth.unclaimed.fetch_add(1);
                break;
            }
            let claim = growth.claimed.fetch_add(1);
            let offer = mailbox.offer_numbered(claim / GRANULE_SHELVES);
            let shelf =
                (u64::from(offer.granule) * GRANULE_SHELVES + claim % GRANULE_SHELVES) as u32;
            if offer.new {
                let start = self.shelf_address(shelf).cast();
                let memory = core::ptr::slice_from_raw_parts_mut(start, size_of::<Shelf>());
                // SAFETY: the host has mapped it, and no set leads to it yet.
                unsafe { clear_together(Lanes::caller(), memory) };
                // Publishes the zeros; the partner is the read of a summary that shows this shelf.
                gpu::device_fence();
            }
            growth.extent.raise(64 * (u64::from(shelf) + 1));
            self.restock(64 * shelf..64 * shelf + 64);
            growth.admitted.fetch_add(1);
            admitted += 1;
        }
        admitted != 0
    }

    /// Makes the host's latest offers claimable, and returns whether there were any.
    #[inline]
    fn collect_offers(&self, mailbox: &Mailbox) -> bool {
        let offered = mailbox.offered.load();
        let fresh = offered - self.growth().offers_seen.swap(offered);
        self.growth().unclaimed.fetch_add(fresh * GRANULE_SHELVES);
        fresh != 0
    }

    /// Reads the host's answer, or asks for a stock of `needed` slabs. Returns false after a refusal.
    #[inline]
    fn consult(&self, mailbox: &Mailbox, needed: u32) -> bool {
        let growth = self.growth();
        let launch = gpu::launch_id().wrapping_add(1);
        // The clock is read last, so that it is never behind the word.
        let age = |word: &DeviceWord| {
            let then = word.load();
            gpu::nanoseconds().saturating_sub(then)
        };
        if growth.refused.load() == launch && age(&growth.refused_at) < REFUSAL_NANOSECONDS {
            return false;
        }
        if growth.consulting.load() != 0 || growth.consulting.swap(1) != 0 {
            return true;
        }
        let answered = mailbox.answered.load() == growth.asked.load();
        let arrived = self.collect_offers(mailbox);
        let unclaimed = (growth.unclaimed.load() as i64).max(0) as u32;
        let refused = match answered {
            _ if arrived || unclaimed != 0 => false,
            true => growth.asked_by.load() == launch,
            false => age(&growth.asked_at) > PATIENCE_NANOSECONDS,
        };
        if arrived || refused {
            growth.asked_by.store(NOBODY);
        }
        if arrived {
            growth.asked_at.store(gpu::nanoseconds());
        }
        if refused {
            growth.refused_at.store(gpu::nanoseconds());
            growth.refused.store(launch);
        } else if answered && (arrived || unclaimed == 0) {
            // A request that follows an arrival keeps the host one step ahead of need.
            let lacking = needed.saturating_sub(self.stock() + 64 * unclaimed);
            self.link().inspect(|link| link.show(self));
            growth.asked_by.store(if arrived { NOBODY } else { launch });
            growth.asked_at.store(gpu::nanoseconds());
            mailbox.wanted.store(lacking.div_ceil(GRANULE_SLABS).into());
            mailbox.asked.store(growth.asked.fetch_add(1) + 1);
        }
        // The partner is the swap above.
        growth.consulting.swap_release(0);
        !refused
    }

    /// Admits all that the host has offered, and forgets its refusals. No kernel is using the heap.
    #[inline]
    pub(super) fn settle_with_host(&self) {
        if let Some(mailbox) = self.mailbox() {
            self.collect_offers(mailbox);
            self.admit_shelves(mailbox, u32::MAX);
            self.growth().asked_by.store(NOBODY);
            self.growth().refused.store(NOBODY);
        }
    }

    /// Takes `granule` out of the heap if all of it is free. No kernel is using the heap.
    ///
    /// Its shelves stay mapped, so hints that still name its slabs are harmless.
    #[inline]
    pub(super) fn retire(&self, granule: u32) -> bool {
        let first = granule * GRANULE_SHELVES as u32;
        let shelves = first..first + GRANULE_SHELVES as u32;
        let free = shelves.clone().all(|shelf| self.free_slabs().members(shelf) == !0);
        if free {
            shelves.for_each(|shelf| _ = self.free_slabs().remove(shelf, !0));
            self.growth().retired.fetch_add(GRANULE_SHELVES);
        }
        free
    }
}

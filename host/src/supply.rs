//! Which of a heap's granules have memory, and which to map next.

use crate::Device;
use anyhow::Result;
use std::ops::Range;
use warpstack::gpu::Notice;
use warpstack::heap::{GRANULE_BYTES, Link, MAX_GRANULES, Mailbox, Offer};

/// Shelves are mapped in pieces of this size, and never unmapped.
const SHELF_PIECE: usize = 2 << 20;
/// A step adds a quarter to the heap, but no more granules than this unless it is asked to.
const LARGEST_STEP: usize = (1 << 30) / GRANULE_BYTES;

pub struct Supply {
    granules: Range<u32>,
    range: usize,
    shelves: usize,
    mapped_shelf_bytes: usize,
    /// The first granule that has never been offered.
    first_new: u32,
    pub mapped: [bool; MAX_GRANULES],
}

impl Supply {
    /// Reserves the addresses for a heap of up to `limit` bytes. That takes no memory, and it asks
    /// nothing of the device for a heap that cannot grow.
    pub fn new(device: &impl Device, limit: usize) -> Result<Self> {
        let granules = Link::granules_within(limit);
        let shelf_bytes = Link::shelf_bytes_below(granules.end).next_multiple_of(SHELF_PIECE);
        let shelves = match granules.len() {
            0 => 0,
            count => device.reserve(shelf_bytes + count * GRANULE_BYTES)?,
        };
        Ok(Self {
            range: shelves + shelf_bytes,
            shelves,
            mapped_shelf_bytes: 0,
            first_new: granules.start,
            granules,
            mapped: [false; MAX_GRANULES],
        })
    }

    /// What tells the heap of these addresses.
    pub fn link(&self, mailbox: &Mailbox, notice: *mut Notice, tracks_peaks: bool) -> Link {
        let granules = self.granules.len() as u32;
        Link::new(self.range, granules, self.shelves, mailbox, notice, tracks_peaks)
    }

    fn address(&self, granule: u32) -> usize {
        self.range + (granule - self.granules.start) as usize * GRANULE_BYTES
    }

    fn map(&mut self, device: &impl Device, granule: u32) -> Result<Offer> {
        while self.mapped_shelf_bytes < Link::shelf_bytes_below(granule + 1) {
            device.map(self.shelves + self.mapped_shelf_bytes, SHELF_PIECE)?;
            self.mapped_shelf_bytes += SHELF_PIECE;
        }
        device.map(self.address(granule), GRANULE_BYTES)?;
        self.mapped[granule as usize] = true;
        let new = granule == self.first_new;
        self.first_new += u32::from(new);
        Ok(Offer { granule, new })
    }

    /// Answers the latest request, unless a trim has dismissed it.
    pub fn answer(&mut self, device: &impl Device, mailbox: &Mailbox) {
        let request = mailbox.asked.load();
        if request != mailbox.answered.load() {
            let step = (mailbox.mapped.load() as usize / 4).clamp(1, LARGEST_STEP);
            self.offer(device, mailbox, step.max(mailbox.wanted.load() as usize));
            mailbox.answered.store(request);
        }
    }

    /// Offers the lowest `count` granules that lack memory, as far as there is any.
    pub fn offer(&mut self, device: &impl Device, mailbox: &Mailbox, count: usize) {
        let before = mailbox.mapped.load();
        let lacking = self.granules.clone().filter(|&granule| !self.mapped[granule as usize]);
        for granule in lacking.take(count).collect::<Vec<_>>() {
            // Whatever the driver's reason, the heap can only take it as a refusal.
            let Ok(offer) = self.map(device, granule) else { break };
            mailbox.mapped.store(mailbox.mapped.load() + 1);
            mailbox.offer(offer);
        }
        let after = mailbox.mapped.load();
        mailbox.steps.store(mailbox.steps.load() + u64::from(after != before));
        mailbox.most_mapped.store(mailbox.most_mapped.load().max(after));
    }

    /// Unmaps the granules that the heap has given up.
    pub fn take_back(
        &mut self,
        device: &impl Device,
        mailbox: &Mailbox,
        given_up: &[bool; MAX_GRANULES],
    ) -> Result<()> {
        for granule in self.granules.clone().filter(|&granule| given_up[granule as usize]) {
            device.unmap(self.address(granule), GRANULE_BYTES)?;
            self.mapped[granule as usize] = false;
            mailbox.mapped.store(mailbox.mapped.load() - 1);
        }
        Ok(())
    }
}

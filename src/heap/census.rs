//! The heap's figures. They are exact while no thread uses the heap.

use super::class::Class;
use super::link::{FIRST_GRANULE_SLAB, Link};
use super::mailbox::GRANULE_BYTES;
use super::source::Source;
use super::{Heap, SLAB_BYTES};
use crate::gpu::DeviceWord;

/// `warpstack_stats` of the header, which says what each field means.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Stats {
    pub held: usize,
    pub peak_held: usize,
    pub reserved: usize,
    pub peak_reserved: usize,
    pub limit: usize,
    pub growth_steps: usize,
    pub live_blocks: usize,
    pub live_bytes: usize,
    pub classes: [ClassStats; Class::COUNT],
}

/// The figures of one size class.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct ClassStats {
    pub block_bytes: usize,
    pub live_blocks: usize,
    pub peak_held: usize,
}

/// A number of slabs, and the most that it has been.
#[repr(C)]
pub struct Gauge {
    now: DeviceWord,
    peak: DeviceWord,
}

impl Heap {
    /// The gauge of `class`, or of the whole heap.
    #[inline]
    fn gauge(&self, class: Option<Class>) -> &Gauge {
        &self.tables().gauges[class.map_or(Class::COUNT, Class::index)]
    }

    /// Notes a `change` in the slabs of `class`, or of the whole heap, if peaks are wanted.
    #[inline]
    pub(super) fn track(&self, class: Option<Class>, change: i64) {
        if self.link().is_some_and(Link::tracks_peaks) {
            self.record_change(self.gauge(class), change);
        }
    }

    #[inline(never)]
    fn record_change(&self, gauge: &Gauge, change: i64) {
        self.link().inspect(|link| link.show(self));
        let now = gauge.now.fetch_add(change as u64) as i64 + change;
        gauge.peak.raise(now.max(0) as u64);
    }

    /// For each slab that starts live blocks: their class if they have one, size and number.
    #[inline]
    fn census(&self) -> impl Iterator<Item = (Option<Class>, usize, usize)> {
        let used = |&shelf: &u32| self.free_slabs().members(shelf) != !0;
        let initial = self.source.initial_slabs().div_ceil(64);
        let exists = move |&shelf: &u32| shelf < initial || shelf >= FIRST_GRANULE_SLAB / 64;
        let shelves = (0..self.extent().div_ceil(64)).filter(exists).filter(used);
        let states =
            shelves.flat_map(|shelf| 64 * shelf..64 * shelf + 64).map(|slab| self.state(slab));
        states.filter_map(|state| match (state.class(), state.run_length()) {
            (Some(class), _) => Some((Some(class), class.bytes() as usize, state.count() as usize)),
            (None, 0) => None,
            (None, length) => Some((None, length as usize * SLAB_BYTES, 1)),
        })
    }

    /// How many blocks are allocated. A parked slot counts as one.
    #[inline]
    pub fn live_blocks(&self) -> usize {
        self.census().map(|(_, _, blocks)| blocks).sum()
    }

    /// The usable bytes of those blocks.
    #[inline]
    pub fn live_bytes(&self) -> usize {
        self.census().map(|(_, bytes, blocks)| bytes * blocks).sum()
    }

    /// Fills in `stats`. It first frees the parked slots, which would look like leaks.
    #[inline(never)]
    pub fn count(&self, stats: &mut Stats) {
        self.drain_cache();
        let peak = |class| self.gauge(class).peak.load() as usize * SLAB_BYTES;
        let [mapped, most_mapped, steps] = self.mailbox().map_or([0; 3], |mailbox| {
            [mailbox.mapped.load(), mailbox.most_mapped.load(), mailbox.steps.load()]
        });
        let initial = self.source.initial_slabs() as usize * SLAB_BYTES;
        (stats.held, stats.peak_held) = (self.held(), peak(None));
        stats.reserved = initial + mapped as usize * GRANULE_BYTES;
        stats.peak_reserved = initial + most_mapped as usize * GRANULE_BYTES;
        (stats.limit, stats.growth_steps) = (self.capacity(), steps as usize);
        (stats.live_blocks, stats.live_bytes) = (0, 0);
        for class in (0..Class::COUNT as u32).filter_map(Class::from_index) {
            let (block_bytes, peak_held) = (class.bytes() as usize, peak(Some(class)));
            stats.classes[class.index()] = ClassStats { block_bytes, live_blocks: 0, peak_held };
        }
        self.census().for_each(|(class, bytes, blocks)| {
            stats.live_blocks += blocks;
            stats.live_bytes += bytes * blocks;
            if let Some(class) = class {
                stats.classes[class.index()].live_blocks += blocks;
            }
        });
    }
}

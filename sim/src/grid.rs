//! What the cores of one launch share: the blocks that have yet to start, and how the launch ends.

use crate::Failure;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

pub struct Grid {
    /// Differs between launches.
    pub launch: u32,
    blocks: u32,
    started: AtomicU64,
    /// Only a signal to stop. The cause is in `watch`.
    failed: AtomicBool,
    watch: Mutex<Watch>,
}

/// A launch is deadlocked when every core has been idle for a whole spell within one era.
#[derive(Default)]
struct Watch {
    /// Rises whenever a core says that it has done something.
    era: u64,
    /// The cores that still have blocks.
    working: u32,
    /// Those of them that have been idle for a spell in this era.
    idle: u32,
    stopped: Option<String>,
    places: Vec<(u32, String)>,
}

impl Watch {
    fn next_era(&mut self) {
        (self.era, self.idle) = (self.era + 1, 0);
    }
}

/// One core's spell of turns in which its lanes only wait.
#[derive(Default)]
pub struct Spell {
    /// The era in which it began. `None` if the core has made progress that it has not reported.
    era: Option<u64>,
    counted: bool,
}

impl Grid {
    pub fn new(blocks: u32, cores: u32) -> Self {
        static LAUNCHES: AtomicU32 = AtomicU32::new(0);
        Self {
            launch: LAUNCHES.fetch_add(1, Relaxed),
            blocks,
            started: AtomicU64::new(0),
            failed: AtomicBool::new(false),
            watch: Mutex::new(Watch { working: cores, ..Watch::default() }),
        }
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().expect("no holder panics")
    }

    /// The next block to start. As on a GPU, they start in the order of their numbers.
    pub fn next_block(&self) -> Option<u32> {
        u32::try_from(self.started.fetch_add(1, Relaxed)).ok().filter(|&block| block < self.blocks)
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    /// Ends the launch. The first message is the one that is kept.
    pub fn stop(&self, message: String) {
        self.watch().stopped.get_or_insert(message);
        self.failed.store(true, Relaxed);
    }

    /// Ends the launch as a deadlock.
    pub fn give_up(&self) {
        self.failed.store(true, Relaxed);
    }

    /// Ends a core's `spell` and begins its next. It may be waiting for another core's lanes.
    pub fn end_spell(&self, spell: &mut Spell) {
        let mut watch = self.watch();
        match spell.era {
            None => watch.next_era(),
            Some(era) if era != watch.era => spell.counted = false,
            Some(_) => watch.idle += u32::from(!std::mem::replace(&mut spell.counted, true)),
        }
        spell.era = Some(watch.era);
        if watch.idle == watch.working {
            self.give_up();
        }
    }

    /// Records that a core is done, with where the threads of each unfinished block wait.
    pub fn leave(&self, places: Vec<(u32, String)>) {
        let mut watch = self.watch();
        watch.working -= 1;
        watch.next_era();
        watch.places.extend(places);
    }

    /// Whether a thread has stopped the launch.
    pub fn was_stopped(&self) -> bool {
        self.watch().stopped.is_some()
    }

    /// How the launch ended, once every core has left.
    pub fn outcome(self) -> Result<(), Failure> {
        let Watch { stopped, mut places, .. } = self.watch.into_inner().expect("no holder panics");
        places.sort();
        let places: String = places.into_iter().map(|(_, text)| text).collect();
        match stopped {
            Some(message) => Err(Failure::Stopped(message)),
            None if places.is_empty() => Ok(()),
            None => Err(Failure::Deadlock(places)),
        }
    }
}

//! One core: it switches between lanes, and answers the runtime's questions about the one that runs.

use crate::block::Block;
use crate::grid::{Grid, Spell};
use crate::shared::SharedMemory;
use crate::stacks::LaneStack;
use crate::warp::{Site, Warp};
use crate::{Kernel, Launch, valgrind};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use warpstack::gpu::Lanes;
use warpstack::gpu::cpu::{self, Barrier, Extents, Machine, Place, TeamMemory};

/// A lane that takes this many turns without pausing is doing more than spinning.
const TURNS_OF_PROGRESS: u32 = 64;
/// This many pauses with no progress are an idle spell. Two on every core are a deadlock.
const PAUSES_OF_SPELL: u32 = 100_000;
/// A block keeps the core for about one more turn for each this many bytes that a switch moves.
const EXCHANGED_BYTES_PER_TURN: usize = 8;

/// Why a lane was resumed.
#[derive(PartialEq)]
enum Resume {
    Run,
    /// It is to say where it is, and go no further.
    Locate,
}

/// Why a lane gave its turn up.
enum Yield {
    /// Its state says what it waits for, if anything.
    Turn,
    Paused,
    Stopped(String),
    Located(Option<String>),
}

struct Lane {
    coroutine: Coroutine<Resume, Yield, (), LaneStack>,
    turns_since_pause: u32,
}

impl Lane {
    fn locate(&mut self) -> Option<String> {
        let waits = self.coroutine.started() && !self.coroutine.done();
        match waits.then(|| self.coroutine.resume(Resume::Locate))? {
            CoroutineResult::Yield(Yield::Located(place)) => place,
            _ => unreachable!("a suspended lane answers"),
        }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // SAFETY: a kernel's frames may not be unwound, and leaking what they own is sound.
        unsafe { self.coroutine.force_reset() };
    }
}

struct Core<'a> {
    launch: Launch,
    grid: &'a Grid,
    kernel: &'a dyn Kernel,
    /// The number of its first multiprocessor.
    first_unit: u32,
    random: RefCell<Rng>,
    /// The block on each multiprocessor.
    blocks: RefCell<Vec<Block>>,
    shared: RefCell<SharedMemory>,
    place: Cell<Place>,
    yielder: Cell<*const Yielder<Resume, Yield>>,
    /// Whether anything but waiting has happened since the last pause.
    progressed: Cell<bool>,
}

impl Core<'_> {
    fn unit(&self) -> usize {
        (self.place.get().multiprocessor - self.first_unit) as usize
    }

    fn with_block<T>(&self, act: impl FnOnce(&mut Block, usize, u32) -> T) -> T {
        let Place { thread, warp_width, .. } = self.place.get();
        let (warp, lane) = (thread >> warp_width.trailing_zeros(), thread & (warp_width - 1));
        act(&mut self.blocks.borrow_mut()[self.unit()], warp as usize, lane)
    }

    fn with_warp<T>(&self, act: impl FnOnce(&mut Warp, u32) -> T) -> T {
        self.with_block(|block, warp, lane| act(&mut block.warps[warp], lane))
    }

    fn suspend(&self, mut reason: Yield) {
        let yielder = self.yielder.get();
        // SAFETY: the running lane set this to its own yielder, which lives as long as it does.
        while unsafe { (*yielder).suspend(reason) } == Resume::Locate {
            reason = Yield::Located(self.kernel.locate());
        }
        self.yielder.set(yielder);
    }

    /// The lanes of a new block. The caller drops them before `self`.
    fn spawn(&self) -> Vec<Lane> {
        let lane = |thread| {
            let body = move |yielder: &Yielder<Resume, Yield>, _| {
                self.yielder.set(yielder);
                self.kernel.run_thread();
            };
            let stack = LaneStack::for_thread(thread);
            // SAFETY: the borrow outlives the coroutine.
            let coroutine = unsafe { Coroutine::with_stack_unchecked(stack, body) };
            Lane { coroutine, turns_since_pause: 0 }
        };
        (0..self.launch.threads).map(lane).collect()
    }

    /// Makes a lane that can run the current one, and returns its multiprocessor and thread.
    fn pick(&self) -> Option<(usize, usize)> {
        let (mut blocks, mut random) = (self.blocks.borrow_mut(), self.random.borrow_mut());
        let mut shared = self.shared.borrow_mut();
        let (units, warps) = (blocks.len(), blocks[0].warps.len());
        let stays = random.usize(..=shared.exchanged_bytes() / EXCHANGED_BYTES_PER_TURN) != 0;
        let first_unit = if stays { self.unit() } else { random.usize(..units) };
        let first_warp = random.usize(..warps);
        let from = |first, count| (first..count).chain(0..first);
        let (unit, warp) = from(first_unit, units).find_map(|unit| {
            let warp = from(first_warp, warps).find(|&warp| blocks[unit].warps[warp].can_run());
            Some((unit, warp?))
        })?;
        let thread = warp as u32 * self.launch.warp_width
            + blocks[unit].warps[warp].pick(self.launch.scheduling, &mut random);
        shared.switch_to(unit);
        self.place.set(Place {
            thread,
            block: blocks[unit].index,
            multiprocessor: self.first_unit + unit as u32,
            ..self.place.get()
        });
        Some((unit, thread as usize))
    }

    /// Retires the current lane. If it was its block's last, the next block gets new `lanes`.
    fn retire(&self, lanes: &mut Vec<Lane>) {
        self.with_block(|block, warp, lane| {
            block.arrive(warp, lane, None);
            if let Some(index) = (block.running == 0).then(|| self.grid.next_block()).flatten() {
                *block = Block::new(index, self.launch.threads, self.launch.warp_width);
                lanes.clear();
                *lanes = self.spawn();
            }
        });
    }

    /// Runs blocks until none is left or the launch fails, and says where unfinished ones wait.
    fn run(&self) -> Vec<(u32, String)> {
        let mut lanes: Vec<_> = self.blocks.borrow().iter().map(|_| self.spawn()).collect();
        let (mut spell, mut idle_pauses) = (Spell::default(), 0);
        while let Some((unit, thread)) = self.pick().filter(|_| !self.grid.has_failed()) {
            let lane = &mut lanes[unit][thread];
            match lane.coroutine.resume(Resume::Run) {
                CoroutineResult::Yield(Yield::Stopped(message)) => self.grid.stop(message),
                CoroutineResult::Yield(Yield::Paused) => {
                    if self.progressed.take() {
                        (spell, idle_pauses) = (Spell::default(), 0);
                    }
                    (lane.turns_since_pause, idle_pauses) = (0, idle_pauses + 1);
                    if idle_pauses % PAUSES_OF_SPELL == 0 {
                        self.grid.end_spell(&mut spell);
                    }
                }
                CoroutineResult::Yield(_) if lane.turns_since_pause < TURNS_OF_PROGRESS => {
                    lane.turns_since_pause += 1
                }
                CoroutineResult::Yield(_) => self.progress(),
                CoroutineResult::Return(()) => {
                    self.progress();
                    self.retire(&mut lanes[unit]);
                }
            }
        }
        let blocks = self.blocks.borrow();
        if self.grid.was_stopped() || blocks.iter().all(|block| block.running == 0) {
            return Vec::new();
        }
        // No other core can open a barrier or finish a vote here.
        self.grid.give_up();
        let describe = |(block, lanes): (&Block, &mut Vec<Lane>)| {
            (block.index, block.describe(lanes.iter_mut().map(Lane::locate)))
        };
        blocks.iter().zip(&mut lanes).map(describe).collect()
    }
}

impl Machine for Core<'_> {
    fn place(&self) -> Place {
        self.place.get()
    }

    fn extents(&self) -> Extents {
        self.kernel.extents().unwrap_or(Extents::flat(self.place.get()))
    }

    fn team_memory(&self) -> *mut TeamMemory {
        self.shared.borrow_mut().runtime()
    }

    fn dynamic_team_memory(&self) -> *mut u8 {
        self.shared.borrow_mut().dynamic()
    }

    fn device_environment(&self) -> Option<*const u64> {
        self.kernel.device_environment()
    }

    fn pause(&self) {
        self.suspend(Yield::Paused);
    }

    fn progress(&self) {
        self.progressed.set(true);
    }

    fn stop(&self, message: String) -> ! {
        self.suspend(Yield::Stopped(message));
        unreachable!("a stopped lane is never resumed")
    }

    fn step(&self) {
        if self.random.borrow_mut().bool() {
            self.suspend(Yield::Turn);
        }
    }

    fn active_lanes(&self, site: Site) -> Lanes {
        self.with_warp(|warp, lane| warp.gather(lane, site));
        self.suspend(Yield::Turn);
        self.with_warp(|warp, lane| warp.groups[lane as usize])
    }

    fn exchange(&self, lanes: Lanes, value: u64, read: &mut dyn FnMut(&[u64])) {
        if !lanes.has_caller() {
            self.stop(format!("a lane joined a vote or shuffle of {lanes:x?}, which it is not in"));
        }
        self.with_warp(|warp, lane| warp.exchange(lane, lanes, value));
        if lanes.count() > 1 {
            self.suspend(Yield::Turn);
        }
        self.with_warp(|warp, lane| read(&warp.results[lane as usize]));
    }

    fn barrier(&self, barrier: Barrier) {
        self.with_block(|block, warp, lane| block.arrive(warp, lane, Some(barrier)));
        self.suspend(Yield::Turn);
    }

    fn set_accessible(&self, bytes: Range<*mut u8>, accessible: bool) {
        valgrind::set_accessible(bytes, accessible);
    }
}

/// Runs blocks of `grid` on the calling thread, which is the launch's core number `core`.
pub fn run(launch: Launch, grid: &Grid, core: u32, kernel: &dyn Kernel) {
    let Launch { threads, warp_width, resident_blocks, .. } = launch;
    let resident = (0..resident_blocks).map_while(|_| grid.next_block());
    let blocks: Vec<_> = resident.map(|index| Block::new(index, threads, warp_width)).collect();
    if blocks.is_empty() {
        return grid.leave(Vec::new());
    }
    let first_unit = core * resident_blocks;
    let core = Core {
        launch,
        grid,
        kernel,
        first_unit,
        random: Rng::with_seed(launch.seed ^ u64::from(core) << 48).into(),
        shared: SharedMemory::new(blocks.len(), kernel).into(),
        blocks: blocks.into(),
        place: Cell::new(Place {
            warp_width,
            block_threads: threads,
            grid_blocks: launch.blocks,
            launch: grid.launch,
            multiprocessor: first_unit,
            ..Place::default()
        }),
        yielder: Cell::new(std::ptr::null()),
        progressed: Cell::new(false),
    };
    grid.leave(cpu::with_machine(&core, || core.run()));
}

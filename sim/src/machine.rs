//! Switches between lanes, and answers the runtime's questions about the one that is running.

use crate::block::Block;
use crate::warp::{Site, Warp};
use crate::{Failure, Launch};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::sync::atomic::{AtomicU32, Ordering};
use warpstack::gpu::Lanes;
use warpstack::gpu::cpu::{self, Barrier, Machine, Place, TeamMemory};

const LANE_STACK_BYTES: usize = 256 << 10;
/// What shared memory holds before its first block runs.
const STALE_BYTE: u8 = 0xd7;
/// A lane that takes this many turns without pausing is doing more than spinning.
const TURNS_OF_PROGRESS: u32 = 64;
/// This many pauses with no progress anywhere are a deadlock.
const PAUSES_OF_DEADLOCK: u32 = 200_000;

/// Why a lane gave its turn up.
enum Yield {
    /// Its state says what it waits for, if anything.
    Turn,
    Paused,
    Stopped(String),
}

struct Lane {
    coroutine: Coroutine<(), Yield, ()>,
    turns_since_pause: u32,
}

impl Drop for Lane {
    fn drop(&mut self) {
        // SAFETY: a kernel's frames may not be unwound, and leaking what they own is sound.
        unsafe { self.coroutine.force_reset() };
    }
}

struct Simulator {
    launch: Launch,
    random: RefCell<Rng>,
    /// The block on each multiprocessor.
    blocks: RefCell<Vec<Block>>,
    memories: Vec<UnsafeCell<TeamMemory>>,
    place: Cell<Place>,
    yielder: Cell<*const Yielder<(), Yield>>,
}

impl Simulator {
    fn warp_and_lane(&self) -> (usize, u32) {
        let Place { thread, warp_width, .. } = self.place.get();
        ((thread / warp_width) as usize, thread % warp_width)
    }

    fn with_block<T>(&self, act: impl FnOnce(&mut Block, usize, u32) -> T) -> T {
        let (warp, lane) = self.warp_and_lane();
        act(&mut self.blocks.borrow_mut()[self.place.get().multiprocessor as usize], warp, lane)
    }

    fn with_warp<T>(&self, act: impl FnOnce(&mut Warp, u32) -> T) -> T {
        self.with_block(|block, warp, lane| act(&mut block.warps[warp], lane))
    }

    fn suspend(&self, reason: Yield) {
        let yielder = self.yielder.get();
        // SAFETY: the running lane set this to its own yielder, which lives as long as it does.
        unsafe { (*yielder).suspend(reason) };
        self.yielder.set(yielder);
    }

    /// The lanes of a new block. The caller drops them before `self` and `kernel`.
    fn spawn(&self, kernel: &dyn Fn()) -> Vec<Lane> {
        let lane = |_| {
            let stack = DefaultStack::new(LANE_STACK_BYTES).expect("memory for a lane's stack");
            let body = move |yielder: &Yielder<(), Yield>, ()| {
                self.yielder.set(yielder);
                kernel();
            };
            // SAFETY: the borrows outlive the coroutine.
            Lane {
                coroutine: unsafe { Coroutine::with_stack_unchecked(stack, body) },
                turns_since_pause: 0,
            }
        };
        (0..self.launch.threads).map(lane).collect()
    }

    /// Makes a lane that can run the current one, and returns its multiprocessor and thread.
    fn pick(&self) -> Option<(usize, usize)> {
        let (mut blocks, mut random) = (self.blocks.borrow_mut(), self.random.borrow_mut());
        let per_block = blocks[0].warps.len();
        let count = blocks.len() * per_block;
        let first = random.usize(..count);
        let mut seats =
            (first..count).chain(0..first).map(|seat| (seat / per_block, seat % per_block));
        let (unit, warp) = seats.find(|&(unit, warp)| blocks[unit].warps[warp].can_run())?;
        let thread = warp as u32 * self.launch.warp_width
            + blocks[unit].warps[warp].pick(self.launch.scheduling, &mut random);
        self.place.set(Place {
            thread,
            block: blocks[unit].index,
            multiprocessor: unit as u32,
            ..self.place.get()
        });
        Some((unit, thread as usize))
    }

    fn run(&self, kernel: &dyn Fn()) -> Result<(), Failure> {
        let Launch { blocks, threads, warp_width, .. } = self.launch;
        let mut lanes: Vec<_> = self.memories.iter().map(|_| self.spawn(kernel)).collect();
        let mut waiting_blocks = lanes.len() as u32..blocks;
        let mut idle_pauses = 0;
        while let Some((unit, thread)) = self.pick().filter(|_| idle_pauses < PAUSES_OF_DEADLOCK) {
            let lane = &mut lanes[unit][thread];
            match lane.coroutine.resume(()) {
                CoroutineResult::Yield(Yield::Stopped(message)) => {
                    return Err(Failure::Stopped(message));
                }
                CoroutineResult::Yield(Yield::Paused) => {
                    (lane.turns_since_pause, idle_pauses) = (0, idle_pauses + 1)
                }
                CoroutineResult::Yield(Yield::Turn)
                    if lane.turns_since_pause < TURNS_OF_PROGRESS =>
                {
                    lane.turns_since_pause += 1
                }
                CoroutineResult::Yield(Yield::Turn) => idle_pauses = 0,
                CoroutineResult::Return(()) => {
                    idle_pauses = 0;
                    self.with_block(|block, warp, lane| {
                        block.arrive(warp, lane, None);
                        if let Some(index) =
                            (block.running == 0).then(|| waiting_blocks.next()).flatten()
                        {
                            *block = Block::new(index, threads, warp_width);
                            lanes[unit] = self.spawn(kernel);
                        }
                    });
                }
            }
        }
        let places: String = self.blocks.borrow().iter().map(Block::describe).collect();
        if places.is_empty() { Ok(()) } else { Err(Failure::Deadlock(places)) }
    }
}

impl Machine for Simulator {
    fn place(&self) -> Place {
        self.place.get()
    }

    fn team_memory(&self) -> *mut TeamMemory {
        self.memories[self.place.get().multiprocessor as usize].get()
    }

    fn pause(&self) {
        self.suspend(Yield::Paused);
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
        assert!(lanes.has_caller(), "a lane joined a collective of {lanes:x?}, which it is not in");
        self.with_warp(|warp, lane| warp.exchange(lane, lanes, value));
        if lanes.count() > 1 {
            self.suspend(Yield::Turn);
        }
        read(&self.with_warp(|warp, lane| warp.results[lane as usize].clone()));
    }

    fn barrier(&self, barrier: Barrier) {
        self.with_block(|block, warp, lane| block.arrive(warp, lane, Some(barrier)));
        self.suspend(Yield::Turn);
    }
}

pub fn run(launch: Launch, kernel: &dyn Fn()) -> Result<(), Failure> {
    static LAUNCHES: AtomicU32 = AtomicU32::new(0);
    let Launch { blocks, threads, warp_width, .. } = launch;
    let resident = 0..launch.resident_blocks.min(blocks);
    let number = LAUNCHES.fetch_add(1, Ordering::Relaxed);
    let simulator = Simulator {
        launch,
        random: Rng::with_seed(launch.seed).into(),
        blocks: RefCell::new(
            resident.clone().map(|index| Block::new(index, threads, warp_width)).collect(),
        ),
        memories: resident.map(|_| TeamMemory::filled(STALE_BYTE).into()).collect(),
        place: Cell::new(Place {
            warp_width,
            block_threads: threads,
            grid_blocks: blocks,
            launch: number,
            ..Place::default()
        }),
        yielder: Cell::new(std::ptr::null()),
    };
    cpu::with_machine(&simulator, || simulator.run(kernel))
}

//! The shipped heap and the shipped service, together on a fake GPU.

mod fake_gpu;

use fake_gpu::Program;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use warpstack::heap::{EMBEDDED_BYTES, GRANULE_BYTES, Heap};
use warpstack::stack::{Memory, Stack};
use warpstack_host::Settings;
use warpstack_sim::{Failure, Launch};

const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

fn one_thread() -> Launch {
    Launch::new(1, 1)
}

fn limited(limit: usize) -> Settings {
    Settings { limit: Some(limit), ..Settings::default() }
}

/// The live blocks. Each is checked against the others, and written at both ends.
#[derive(Default)]
struct Blocks(RefCell<BTreeMap<usize, usize>>);

impl Blocks {
    fn add(&self, block: *mut u8, bytes: usize) -> bool {
        let (mut blocks, start) = (self.0.borrow_mut(), block as usize);
        if start != 0 {
            let before = blocks.range(..start + bytes).next_back();
            assert!(before.is_none_or(|(other, size)| other + size <= start), "blocks overlap");
            // SAFETY: the heap gave out that many bytes.
            unsafe { (*block, *block.add(bytes - 1)) = (7, 7) };
            blocks.insert(start, bytes);
        }
        start != 0
    }

    fn bytes(&self) -> usize {
        self.0.borrow().values().sum()
    }

    fn free_all_but(&self, heap: &Heap, kept: usize) {
        while self.0.borrow().len() > kept {
            let (start, bytes) = self.0.borrow_mut().pop_first().unwrap();
            let block = start as *mut u8;
            // SAFETY: a live block of that size.
            unsafe {
                assert_eq!((*block, *block.add(bytes - 1)), (7, 7));
                heap.free(block);
            }
        }
    }
}

#[test]
fn a_heap_that_is_little_used_takes_nothing() {
    let program = Program::start(GIB, Settings::default());
    let blocks = Blocks::default();
    program.run(Launch::new(4, 64), |heap| assert!(blocks.add(heap.allocate(20_000), 20_000)));
    assert_eq!(program.taken(), 0);
}

#[test]
fn the_heap_grows_under_a_kernel_and_again_after_a_trim() {
    for launch in Launch::new(3, 70).variations(2) {
        let program = Program::start(4 * GIB, Settings::default());
        let dice = RefCell::new(fastrand::Rng::with_seed(launch.seed));
        let blocks = Blocks::default();
        for _ in 0..2 {
            program.run(launch, |heap| {
                for _ in 0..12 {
                    let largest = *dice.borrow_mut().choice(&[200, 32 << 10, MIB]).unwrap();
                    let bytes = dice.borrow_mut().usize(1..largest);
                    let align = if bytes % 50 == 0 { MIB } else { 16 };
                    let block = heap.allocate_aligned(bytes, align);
                    assert!(
                        blocks.add(block, bytes)
                            && (block as usize).trailing_zeros() >= align.ilog2()
                    );
                }
            });
            assert!(blocks.bytes() > 6 * EMBEDDED_BYTES && program.taken() < 3 * blocks.bytes());
            // The highest block stays, so that the next round fills holes below it.
            program.run(one_thread(), |heap| blocks.free_all_but(heap, 1));
            assert!(program.service.trim().unwrap());
            assert!(program.taken() < 2 * GRANULE_BYTES + 16 * MIB);
        }
    }
}

#[test]
fn a_heap_that_is_mapped_in_advance_neither_grows_nor_shrinks() {
    let program =
        Program::start(2 * GIB, Settings { maps_in_advance: true, ..Settings::default() });
    let (blocks, at_start) = (Blocks::default(), program.taken());
    program.run(one_thread(), |heap| {
        assert!(blocks.add(heap.allocate(400 * MIB), 400 * MIB));
        assert!(heap.allocate(400 * MIB).is_null());
        blocks.free_all_but(heap, 0);
    });
    assert!(program.service.trim().unwrap());
    assert_eq!(program.taken(), at_start);
}

#[test]
fn one_block_can_take_most_of_the_gpu_even_after_a_smaller_one() {
    let program = Program::start(20 * GIB, Settings::default());
    let blocks = Blocks::default();
    for bytes in [12 * GIB, 18 * GIB] {
        program.run(one_thread(), |heap| {
            assert!(blocks.add(heap.allocate(bytes), bytes));
            blocks.free_all_but(heap, 0);
        });
    }
}

#[test]
fn a_run_never_spans_the_region_and_the_range() {
    let program = Program::start(GIB, Settings::default());
    let blocks = Blocks::default();
    program.run(one_thread(), |heap| {
        let first = heap.allocate(EMBEDDED_BYTES - MIB);
        // SAFETY: the block is live. Only its end is touched, so the move copies untouched pages.
        let grown = unsafe { heap.reallocate(first, 2 * GRANULE_BYTES, 16) };
        assert!(grown != first && blocks.add(grown, 2 * GRANULE_BYTES));
    });
}

#[test]
fn exhaustion_gives_null_at_the_limit_or_when_the_gpu_is_full_and_is_not_final() {
    let full = EMBEDDED_BYTES + 2 * GRANULE_BYTES;
    let cases = [(GIB, limited(full + MIB)), (GIB, Settings::default())];
    for (launch, (gpu, settings)) in Launch::new(2, 64).variations(1).zip(cases.into_iter().cycle())
    {
        let program = Program::start(gpu, settings);
        if settings.limit.is_none() {
            program.gpu().free.store(2 * GRANULE_BYTES + 8 * MIB, SeqCst);
        }
        let blocks = Blocks::default();
        let fill = |heap: &Heap| while blocks.add(heap.allocate(32 << 10), 32 << 10) {};
        program.run(launch, fill);
        assert_eq!(blocks.bytes(), full);
        program.gpu().free.fetch_add(GRANULE_BYTES, SeqCst);
        program.run(launch, fill);
        assert_eq!(blocks.bytes(), full + settings.limit.map_or(GRANULE_BYTES, |_| 0));
    }
}

#[test]
fn a_push_beyond_the_limit_says_what_was_asked_used_and_allowed() {
    let limit = EMBEDDED_BYTES + GRANULE_BYTES;
    let program = Program::start(GIB, limited(limit));
    let outcome = one_thread().run(|| {
        loop {
            Stack::on(&program.heap).push(30 * MIB, Memory::Global);
        }
    });
    let Err(Failure::Stopped(message)) = outcome else { panic!("{outcome:?}") };
    let (asked, used) = (30 * MIB, 3 * (30 * MIB + (64 << 10)));
    for part in
        [format!("asked {asked} "), format!("{used} are in use"), format!("limit is {limit} ")]
    {
        assert!(message.contains(&part), "{message}");
    }
}

#[test]
fn a_kernel_stops_waiting_for_a_host_that_does_not_answer() {
    let program = Program::start(GIB, Settings::default());
    program.gpu().stalled.store(true, SeqCst);
    // A plain host thread runs this, because the simulator would report the wait as a deadlock.
    assert!(program.heap.allocate(GRANULE_BYTES).is_null());
    assert!(!program.heap.allocate(MIB).is_null());
    program.gpu().stalled.store(false, SeqCst);
    while program.taken() < GRANULE_BYTES {
        std::thread::yield_now();
    }
    program.service.stats().unwrap();
    program.run(one_thread(), |heap| assert!(!heap.allocate(GRANULE_BYTES).is_null()));
}

/// Grows the heap with frames, whose parked slots a trim must drain.
fn push_a_gibibyte(program: &Program) {
    program.run(Launch { resident_blocks: 1, ..Launch::new(1, 32) }, |heap| {
        let stack = Stack::on(heap);
        let frames = [GIB / 32, 64].map(|bytes| stack.push(bytes, Memory::Global));
        // SAFETY: just pushed.
        frames.into_iter().for_each(|frame| unsafe { stack.pop(frame) });
    });
}

#[test]
fn free_memory_goes_back_only_when_an_allocation_needs_it() {
    let program = Program::start(4 * GIB, Settings::default());
    push_a_gibibyte(&program);
    // Without its threads, the service does not trim an idle heap.
    program.service.stop();
    let held = program.taken();
    program.service.launch(|| assert!(!program.service.trim().unwrap()));
    program.service.make_room(|| GIB).unwrap();
    assert_eq!(program.taken(), held);
    program.service.make_room(|| 4 * GIB - 64 * MIB).unwrap();
    assert!(program.taken() < 16 * MIB);
}

#[test]
fn a_kernel_that_a_static_destructor_launches_is_still_served() {
    let program = Program::start(GIB, Settings::default());
    program.service.stop();
    program.run(one_thread(), |heap| assert!(!heap.allocate(2 * GRANULE_BYTES).is_null()));
}

#[test]
fn an_idle_heap_gives_its_memory_back() {
    let program = Program::start(4 * GIB, Settings::default());
    push_a_gibibyte(&program);
    assert!(program.taken() > GIB / 32);
    let trimmed = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        program.taken() < 16 * MIB
    });
    assert!(trimmed);
}

#[test]
fn the_figures_count_peaks_steps_and_leaks() {
    let program = Program::start(4 * GIB, Settings { stats: true, ..Settings::default() });
    assert!(program.service.stats().unwrap().is_none());
    let large = Cell::new(std::ptr::null_mut());
    program.run(one_thread(), |heap| {
        large.set(heap.allocate(GIB));
        [100, 100, 100, MIB].into_iter().for_each(|bytes| _ = heap.allocate(bytes));
        // SAFETY: just allocated.
        unsafe { heap.free(large.get()) };
    });
    program.service.trim().unwrap();
    let stats = program.service.stats().unwrap().unwrap();
    assert_eq!((stats.live_blocks, stats.live_bytes), (4, 3 * 112 + MIB));
    assert_eq!((stats.held, stats.peak_held), (MIB + (64 << 10), GIB + MIB + (64 << 10)));
    assert!(stats.growth_steps >= 1 && stats.peak_reserved > GIB && stats.reserved < GIB / 4);
    let used: Vec<_> = stats.classes.iter().filter(|class| class.peak_held != 0).collect();
    assert!(matches!(used[..], [class] if (class.block_bytes, class.live_blocks) == (112, 3)));
}

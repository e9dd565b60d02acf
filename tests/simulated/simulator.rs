//! The simulator must catch what the other tests rely on it to catch.

use crate::run;
use std::cell::{Cell, RefCell};
use warpstack::gpu::{self, DeviceWord, Lanes};
use warpstack_sim::{Failure, Launch, Scheduling};

#[test]
fn a_seed_picks_the_interleaving_and_replays_it() {
    let order = |seed| {
        let (order, word) = (RefCell::new(Vec::new()), DeviceWord::new(0));
        run(Launch { seed, ..Launch::new(3, 40) }, || {
            word.fetch_add(1);
            let group = Lanes::active();
            order.borrow_mut().push((gpu::block_id(gpu::Axis::X), gpu::thread_index(), group));
        });
        order.into_inner()
    };
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}

#[test]
fn spinning_on_a_lane_of_the_same_warp_hangs_only_in_lockstep() {
    for launch in Launch::new(1, 2).variations(2) {
        let arrived = DeviceWord::new(0);
        let result = launch.run(|| {
            arrived.fetch_add(1);
            while arrived.load() < 2 {
                gpu::pause();
            }
        });
        assert_eq!(
            matches!(result, Err(Failure::Deadlock(_))),
            launch.scheduling == Scheduling::Lockstep
        );
    }
}

#[test]
fn a_deadlock_says_where_each_lane_waits() {
    let result = Launch::new(1, 32)
        .run(|| if gpu::lane() < 8 { gpu::barrier() } else { Lanes::lowest(32).sync() });
    let places = "  block 0, threads 0 to 7: at the block's barrier\n  \
                  block 0, threads 8 to 31: in a vote or shuffle of lanes 0xffffffff\n";
    assert_eq!(result, Err(Failure::Deadlock(places.into())));
}

#[test]
fn a_barrier_waits_for_every_thread_that_has_not_exited() {
    for launch in Launch::new(1, 100).variations(2) {
        let arrived = Cell::new(0);
        run(launch, || {
            if gpu::thread_index() % 10 != 0 {
                arrived.set(arrived.get() + 1);
                gpu::barrier();
                assert_eq!(arrived.get(), 90);
            }
        });
    }
}

//! A running block: its warps and its barriers.

use crate::warp::{LaneState, Warp};
use std::fmt::Write;
use warpstack::gpu::cpu::Barrier;

pub struct Block {
    pub index: u32,
    pub warps: Vec<Warp>,
    /// The threads that have not exited.
    pub running: u32,
    /// The threads that wait at a barrier of any kind.
    at_barriers: u32,
}

impl Block {
    pub fn new(index: u32, threads: u32, width: u32) -> Self {
        let warps = (0..threads.div_ceil(width))
            .map(|warp| Warp::new(width, width.min(threads - warp * width)));
        Self { index, warps: warps.collect(), running: threads, at_barriers: 0 }
    }

    /// Makes a lane wait at `barrier`, or exit. Either can be what a barrier was waiting for.
    pub fn arrive(&mut self, warp: usize, lane: u32, barrier: Option<Barrier>) {
        self.warps[warp].set(lane, barrier.map_or(LaneState::Exited, LaneState::AtBarrier));
        match barrier {
            Some(_) => self.at_barriers += 1,
            None => self.running -= 1,
        }
        if self.at_barriers != 0 && !self.warps[warp].can_run() {
            let waited_at = self.warps[warp].states.iter().find_map(|state| match state {
                LaneState::AtBarrier(barrier) => Some(*barrier),
                _ => None,
            });
            self.open_if_complete(waited_at.unwrap_or(Barrier::Block));
        }
    }

    /// As in hardware, a warp has arrived when all of its lanes that have not exited have.
    fn open_if_complete(&mut self, barrier: Barrier) {
        let waiting = LaneState::AtBarrier(barrier);
        let settled = |warp: &Warp| {
            warp.states.iter().all(|state| *state == waiting || *state == LaneState::Exited)
        };
        let arrived = |warp: &Warp| settled(warp) && warp.states.contains(&waiting);
        let complete = match barrier {
            Barrier::Block => self.at_barriers == self.running && self.warps.iter().all(settled),
            Barrier::Warps(count) => {
                self.warps.iter().filter(|warp| arrived(warp)).count() == count as usize
            }
        };
        if !complete {
            return;
        }
        for warp in self.warps.iter_mut().filter(|warp| arrived(warp)) {
            for lane in 0..warp.states.len() {
                if warp.states[lane] == waiting {
                    warp.set(lane as u32, LaneState::Runnable);
                    self.at_barriers -= 1;
                }
            }
        }
    }

    /// A line for each run of threads that wait for the same thing at the same one of `sources`.
    pub fn describe(&self, sources: impl Iterator<Item = Option<String>>) -> String {
        let states = self.warps.iter().flat_map(|warp| &warp.states);
        let states: Vec<_> = states.zip(sources).enumerate().collect();
        let mut text = String::new();
        for run in states.chunk_by(|first, second| first.1 == second.1) {
            let (state, source) = &run[0].1;
            let source = source.as_ref().map(|source| format!(", in {source}")).unwrap_or_default();
            let place = match state {
                LaneState::Exited => continue,
                LaneState::Runnable => "spinning, or held up by a lane that spins".into(),
                LaneState::Gathering(site, _) => format!("held up at {site} by a lane that spins"),
                LaneState::Exchanging(lanes) => {
                    format!("in a vote or shuffle of lanes {:#x}", lanes.0)
                }
                LaneState::AtBarrier(Barrier::Block) => "at the block's barrier".into(),
                LaneState::AtBarrier(Barrier::Warps(count)) => {
                    format!("at a barrier of {count} warps")
                }
            };
            let (first, last) = (run[0].0, run[run.len() - 1].0);
            writeln!(text, "  block {}, threads {first} to {last}: {place}{source}", self.index)
                .expect("writing to a string");
        }
        text
    }
}

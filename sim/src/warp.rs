//! What each lane of a warp is waiting for, and which of them runs next.

use crate::Scheduling;
use fastrand::Rng;
use std::panic::Location;
use std::rc::Rc;
use warpstack::gpu::Lanes;
use warpstack::gpu::cpu::Barrier;

pub type Site = &'static Location<'static>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum LaneState {
    #[default]
    Exited,
    Runnable,
    /// It asked which lanes are active. The number rises with each such arrival in the warp.
    Gathering(Site, u64),
    /// It is in a collective with these lanes.
    Exchanging(Lanes),
    AtBarrier(Barrier),
}

pub struct Warp {
    pub states: Vec<LaneState>,
    /// What each lane passed to the collective that it is in.
    values: Vec<u64>,
    /// For each lane, the group that it was last put in.
    pub groups: Vec<Lanes>,
    /// For each lane, the values of the collective that it last finished.
    pub results: Vec<Rc<[u64]>>,
    runnable: u64,
    gathering: u64,
    arrivals: u64,
    /// In lockstep, the lane that runs until it waits for other lanes.
    holder: Option<u32>,
}

fn random_lane(lanes: u64, random: &mut Rng) -> u32 {
    let turn = random.u32(..64);
    (lanes.rotate_right(turn).trailing_zeros() + turn) % 64
}

impl Warp {
    /// A warp of `width` lanes, of which the first `lanes` exist.
    pub fn new(width: u32, lanes: u32) -> Self {
        let width = width as usize;
        let mut warp = Self {
            states: vec![LaneState::Exited; width],
            values: vec![0; width],
            groups: vec![Lanes::NONE; width],
            results: vec![Rc::from([]); width],
            runnable: 0,
            gathering: 0,
            arrivals: 0,
            holder: None,
        };
        (0..lanes).for_each(|lane| warp.set(lane, LaneState::Runnable));
        warp
    }

    pub fn set(&mut self, lane: u32, state: LaneState) {
        let with = |lanes: u64, member: bool| lanes & !(1 << lane) | u64::from(member) << lane;
        self.runnable = with(self.runnable, state == LaneState::Runnable);
        self.gathering = with(self.gathering, matches!(state, LaneState::Gathering(..)));
        self.states[lane as usize] = state;
    }

    pub fn can_run(&self) -> bool {
        self.runnable | self.gathering != 0
    }

    pub fn gather(&mut self, lane: u32, site: Site) {
        self.arrivals += 1;
        self.set(lane, LaneState::Gathering(site, self.arrivals));
    }

    /// Enters `lane` in a collective, and finishes that if it is the last to come.
    pub fn exchange(&mut self, lane: u32, lanes: Lanes, value: u64) {
        self.values[lane as usize] = value;
        self.set(lane, LaneState::Exchanging(lanes));
        let all_wait = lanes.0 & (self.runnable | self.gathering) == 0;
        if all_wait
            && lanes
                .iter()
                .all(|peer| self.states.get(peer as usize) == Some(&LaneState::Exchanging(lanes)))
        {
            let values: Rc<[u64]> = self.values.as_slice().into();
            for peer in lanes.iter() {
                self.results[peer as usize] = values.clone();
                self.set(peer, LaneState::Runnable);
            }
        }
    }

    /// The lanes gathering at the same site as `lane`.
    fn gathered_with(&self, lane: u32) -> u64 {
        let site = |lane: u32| match self.states[lane as usize] {
            LaneState::Gathering(site, _) => Some(std::ptr::from_ref(site)),
            _ => None,
        };
        Lanes(self.gathering)
            .iter()
            .filter(|&peer| site(peer) == site(lane))
            .map(|peer| 1 << peer)
            .sum()
    }

    fn form_group(&mut self, group: Lanes) {
        for lane in group.iter() {
            self.groups[lane as usize] = group;
            self.set(lane, LaneState::Runnable);
        }
    }

    /// Picks the lane to resume, in a warp that can run.
    pub fn pick(&mut self, scheduling: Scheduling, random: &mut Rng) -> u32 {
        match scheduling {
            Scheduling::Independent => {
                // Most groups wait for the lanes that are still on their way, and most stay whole.
                if self.gathering != 0 && (self.runnable == 0 || random.u32(..256) == 0) {
                    let lane = random_lane(self.gathering, random);
                    let kept = if random.u32(..8) == 0 { random.u64(..) | 1 << lane } else { !0 };
                    self.form_group(Lanes(self.gathered_with(lane) & kept));
                }
                random_lane(self.runnable, random)
            }
            Scheduling::Lockstep => {
                // The latest arrivals are the branch that is being executed, which ends before another starts.
                if self.runnable == 0 {
                    let arrival = |&lane: &u32| match self.states[lane as usize] {
                        LaneState::Gathering(_, arrival) => arrival,
                        _ => 0,
                    };
                    let latest =
                        Lanes(self.gathering).iter().max_by_key(arrival).expect("the warp can run");
                    self.form_group(Lanes(self.gathered_with(latest)));
                }
                let holder = self.holder.filter(|lane| self.runnable >> lane & 1 != 0);
                *self.holder.insert(holder.unwrap_or_else(|| random_lane(self.runnable, random)))
            }
        }
    }
}

//! The choices that a simulated program takes from its environment.

use std::fmt;
use std::sync::LazyLock;
use warpstack_sim::Scheduling;

const SEED: &str = "WARPSTACK_SIM_SEED";
const WARP_WIDTH: &str = "WARPSTACK_SIM_WARP_WIDTH";
const SCHEDULING: &str = "WARPSTACK_SIM_SCHEDULING";
const CORES: &str = "WARPSTACK_SIM_CORES";
const HEAP_MIB: &str = "WARPSTACK_SIM_HEAP_MIB";
const NAMES: [&str; 5] = [SEED, WARP_WIDTH, SCHEDULING, CORES, HEAP_MIB];
const SCHEDULINGS: [(&str, Scheduling); 2] =
    [("independent", Scheduling::Independent), ("lockstep", Scheduling::Lockstep)];

pub struct Settings {
    pub seed: u64,
    pub warp_width: u32,
    pub scheduling: Scheduling,
    pub cores: u32,
    pub heap_bytes: usize,
}

/// They are read at the first use, which ends the program if one is bad.
pub static SETTINGS: LazyLock<Settings> =
    LazyLock::new(|| Settings::read().unwrap_or_else(|error| crate::fail(error)));

/// The value of the variable `name`, unless it is unset or empty.
fn setting<T>(
    name: &str,
    allowed: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let value = text.to_str().and_then(parse);
    value.map(Some).ok_or_else(|| format!("{name} is {text:?}, but must be {allowed}"))
}

fn number(allowed: impl Fn(u32) -> bool) -> impl Fn(&str) -> Option<u32> {
    move |text| text.parse().ok().filter(|&number| allowed(number))
}

impl Settings {
    fn read() -> Result<Self, String> {
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if name.starts_with("WARPSTACK_SIM_") && !NAMES.contains(&&*name) {
                return Err(format!("{name} is not a setting; there are {}", NAMES.join(", ")));
            }
        }
        let seed = setting(SEED, "a whole number below 2^64", |text| text.parse().ok())?;
        let warp_width =
            setting(WARP_WIDTH, "32 or 64", number(|width| width == 32 || width == 64))?;
        let scheduling = setting(SCHEDULING, "independent or lockstep", |text| {
            SCHEDULINGS.into_iter().find_map(|(name, kind)| (name == text).then_some(kind))
        })?;
        let cores = setting(CORES, "a whole number from 1", number(|cores| cores > 0))?;
        let heap_mib = setting(
            HEAP_MIB,
            "a power of two from 16 to 262144",
            number(|mib| mib.is_power_of_two() && (16..=1 << 18).contains(&mib)),
        )?;
        // Whoever names a seed wants a run that replays, and only one core gives that.
        let all_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        Ok(Self {
            seed: seed.unwrap_or(0),
            warp_width: warp_width.unwrap_or(32),
            scheduling: scheduling.unwrap_or(Scheduling::Independent),
            cores: cores.unwrap_or(if seed.is_some() { 1 } else { all_cores }),
            heap_bytes: (heap_mib.unwrap_or(4096) as usize) << 20,
        })
    }
}

/// The variables that choose this interleaving.
impl fmt::Display for Settings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { seed, warp_width, cores, .. } = self;
        let named = SCHEDULINGS.into_iter().find(|(_, kind)| *kind == self.scheduling);
        let (scheduling, _) = named.expect("every kind has a name");
        write!(
            out,
            "{SEED}={seed} {WARP_WIDTH}={warp_width} {SCHEDULING}={scheduling} {CORES}={cores}"
        )
    }
}

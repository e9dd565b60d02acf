//! The choices that a program takes from its environment.

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use std::ffi::OsString;
use warpstack::heap::EMBEDDED_BYTES;

const LIMIT: &str = "WARPSTACK_HEAP_LIMIT";
const STATS: &str = "WARPSTACK_STATS";
/// compute-sanitizer sets this for the program that it runs.
const SANITIZER: &str = "NV_SANITIZER_INJECTION_PORT_BASE";

/// They hold for every heap of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// The most bytes in a heap.
    pub limit: Option<usize>,
    /// Whether to record peaks, and print the figures at exit.
    pub stats: bool,
    /// Whether to map all of the heap before the first kernel, and keep it. compute-sanitizer takes
    /// memory that was mapped after a launch to be out of bounds.
    pub maps_in_advance: bool,
}

impl Settings {
    /// Reads them through `variable`. One that is empty counts as unset.
    pub(crate) fn read(variable: impl Fn(&'static str) -> Option<OsString>) -> Result<Self> {
        let text = |name| {
            let text = variable(name)?.to_string_lossy().trim().to_owned();
            (!text.is_empty()).then_some(text)
        };
        let stats = text(STATS).map_or(Ok(false), |text| match &*text.to_lowercase() {
            "1" | "true" | "yes" | "on" => Ok(true),
            "0" | "false" | "no" | "off" => Ok(false),
            _ => Err(anyhow!("{STATS} is {text:?}, but must be 1 or 0")),
        })?;
        let limit = text(LIMIT).map(|text| limit(&text)).transpose()?;
        Ok(Self { limit, stats, maps_in_advance: text(SANITIZER).is_some() })
    }
}

fn limit(text: &str) -> Result<usize> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text);
    let bytes = bytes.map_err(|_| anyhow!("{LIMIT} is {text:?}, but must be a size such as 2G"))?;
    let least = ByteSize(EMBEDDED_BYTES as u64);
    ensure!(
        bytes >= least.0,
        "{LIMIT} is {text:?}, which is {}, but a heap has at least {least}. Give a unit, as in 2G",
        ByteSize(bytes)
    );
    Ok(bytes as usize)
}

#[cfg(test)]
fn with(name: &str, text: &str) -> Result<Settings> {
    Settings::read(|asked| (asked == name).then(|| text.into()))
}

#[test]
fn a_limit_is_read_as_people_write_it() {
    for text in ["2G", "2g", "2 GiB", "2gb", " 2048M ", "2.0G", "2147483648"] {
        assert_eq!(with(LIMIT, text).unwrap().limit, Some(2 << 30), "{text}");
    }
    assert_eq!(with(LIMIT, "").unwrap(), Settings::default());
    assert!(with(STATS, "1").unwrap().stats && !with(STATS, "Off").unwrap().stats);
}

#[test]
fn nonsense_is_refused_by_name() {
    let limits = ["lots", "-1G", "2", "1M", "2 G B", "1,5G", "99999999T"].map(|text| (LIMIT, text));
    for (name, text) in limits.into_iter().chain([(STATS, "2")]) {
        let error = with(name, text).expect_err(text).to_string();
        assert!(error.starts_with(&format!("{name} is {text:?}")), "{error}");
    }
}

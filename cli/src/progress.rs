//! Shows that a long step is going on. A log gets one line, and a terminal also a moving one.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::time::Duration;

fn start(what: impl Display, bar: ProgressBar, template: &str) -> ProgressBar {
    eprintln!("{what}");
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar.with_finish(ProgressFinish::AndClear)
}

/// Says `what` is being done, and shows the time that `work` has taken so far.
pub fn step<T>(what: impl Display, work: impl FnOnce() -> T) -> T {
    let _shown = start(what, ProgressBar::new_spinner(), "{spinner} {elapsed}");
    work()
}

/// Says `what` is being done, and shows how many of its `parts` are done until it is dropped.
pub fn counter(what: impl Display, parts: usize) -> ProgressBar {
    start(what, ProgressBar::new(parts as u64), "{bar:40} {pos} of {len}, {elapsed}")
}

//! The lints, and the tests that need no GPU.

use crate::device::cargo_for_gpu;
use crate::rust::Rust;
use crate::workspace::cargo;
use anyhow::Result;
use warpstack_cli::bitcode::Vendor;
use warpstack_cli::process;
use warpstack_cli::progress::step;
use warpstack_cli::variant::Variant;

/// Cargo's arguments for each run of tests.
const TEST_RUNS: [&[&str]; 3] = [
    &["test", "--workspace"],
    &["test", "--test=simulated", "--features=no-reclaim"],
    &["test", "--test=simulated", "--features=checked"],
];

/// Lints and compiles the tests beside `build`, which writes `target/dist`, and then runs them.
pub fn run_around(build: impl FnOnce() -> Result<()>) -> Result<()> {
    for component in ["rustfmt", "clippy"] {
        crate::rust::ensure_cargo_tool(component)?;
    }
    crate::rust::ensure_source()?;
    // Much of either keeps only one core busy.
    std::thread::scope(|scope| {
        let lints = scope.spawn(|| lint().and_then(|()| compile_tests()));
        build()?;
        step("checking the format, the lints and the packages, and compiling the tests", || {
            lints.join().expect("the lints do not panic")
        })
    })?;
    TEST_RUNS.iter().try_for_each(|run| process::run(cargo().args(*run)))
}

fn compile_tests() -> Result<()> {
    TEST_RUNS.iter().try_for_each(|run| process::run(cargo().args(*run).args(["--no-run", "-q"])))
}

fn lint() -> Result<()> {
    const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];
    process::run(cargo().args(["fmt", "--all", "--check"]))?;
    process::run(
        cargo().args(["clippy", "--quiet", "--workspace", "--all-targets"]).args(DENY_WARNINGS),
    )?;
    // clippy includes `cargo check`.
    process::run(
        cargo_for_gpu("clippy")
            .args(["--package", "warpstack-example", "--package", "warpstack-math"])
            .args(["--package", "warpstack-bench"])
            .args(DENY_WARNINGS),
    )?;
    let mut amd = Rust::Current.cargo_for(Vendor::Amd, "clippy");
    process::run(
        amd.args(["--package", "warpstack", "--package", "warpstack-math"]).args(DENY_WARNINGS),
    )?;
    for features in Variant::all().map(|variant| variant.features().join(",")) {
        process::run(
            cargo()
                .args(["clippy", "--quiet", "--all-targets", "--features", &features])
                .args(DENY_WARNINGS),
        )?;
        process::run(cargo_for_gpu("clippy").args(["--features", &features]).args(DENY_WARNINGS))?;
    }
    process::run(
        cargo()
            .args(["doc", "--quiet", "--workspace", "--no-deps"])
            .env("RUSTDOCFLAGS", "-D warnings"),
    )?;
    crate::packages::check()
}

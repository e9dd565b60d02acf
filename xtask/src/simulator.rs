//! Builds what `warpstack cc --simulate` links.

use crate::dist::{header_entries, write_trimmed_library};
use crate::workspace::{self, cargo};
use anyhow::Result;
use std::path::Path;
use warpstack_cli::clang::Clang;
use warpstack_cli::process::{output, run};
use warpstack_cli::simulate::{self, HOST_LIBRARY, IMAGE_LIBRARY, LAUNCH};
use warpstack_cli::variant::{Heap, Variant};

/// The variable that libomptarget looks for in an image.
const DEVICE_ENVIRONMENT: &str = "__omp_rtl_device_environment";

/// Adds the simulator to the installation at `dist`, for those of `variants` that it can run.
pub fn install(clang: &Clang, dist: &Path, variants: &[Variant]) -> Result<()> {
    if !simulate::SUPPORTED {
        return Ok(());
    }
    let built = workspace::target().join("release/libwarpstack_sim_image.a");
    for variant in variants.iter().filter(|variant| variant.heap != Heap::Vendor) {
        let mut build = cargo();
        build.args(["rustc", "--quiet", "--release", "--package", "warpstack-sim-image", "--lib"]);
        run(build.args([
            "--crate-type",
            "staticlib",
            "--features",
            &variant.features().join(","),
        ]))?;
        let listing = ["--no-llvm-bc", "--defined-only", "--extern-only", "--just-symbol-name"];
        let symbols = output(clang.tool("llvm-nm")?.args(listing).arg(&built))?;
        let entries = symbols.lines().filter(|name| name.starts_with(simulate::PREFIX));
        let entries = entries.chain([DEVICE_ENVIRONMENT]).map(str::to_owned);
        let entries: Vec<_> = entries.chain(header_entries()?).collect();
        write_trimmed_library(
            clang,
            &built,
            &entries,
            &variant.libraries(dist).join(IMAGE_LIBRARY),
        )?;
    }
    write_trimmed_library(clang, &built, &[format!("__wrap_{LAUNCH}")], &dist.join(HOST_LIBRARY))
}

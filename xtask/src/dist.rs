//! `cargo xtask dist`: the command, the libraries and the header, in `target/dist`.

use crate::device::{self, Build};
use crate::workspace::{self, cargo};
use anyhow::Result;
use regex::Regex;
use std::fs;
use std::path::Path;
use std::process::Command;
use warpstack_cli::clang::Clang;
use warpstack_cli::process::run;
use warpstack_cli::variant::Variant;
use warpstack_cli::{setup, stand_in};

/// The functions that `include/warpstack.h` declares.
pub fn header_entries() -> Result<Vec<String>> {
    let header = fs::read_to_string(workspace::root().join("include/warpstack.h"))?;
    let declaration = Regex::new(r"(?m)^WARPSTACK_API [^(]*\b(\w+)\(")?;
    Ok(declaration.captures_iter(&header).map(|found| found[1].to_owned()).collect())
}

/// Writes the header's entries for host threads.
fn write_host_library(clang: &Clang, library: &Path) -> Result<()> {
    run(cargo().args(["rustc", "--quiet", "--release", "--lib", "--crate-type", "staticlib"]))?;
    let built = workspace::target().join("release/libwarpstack.a");
    write_trimmed_library(clang, &built, &header_entries()?, library)
}

/// Writes what `entries` need of the static library that rustc `built`.
///
/// Nothing else is exported: Rust's support code would displace a program's own math library.
pub fn write_trimmed_library(
    clang: &Clang,
    built: &Path,
    entries: &[String],
    library: &Path,
) -> Result<()> {
    let object = built.with_extension("o");
    let mut link = Command::new("ld");
    link.args(["-r", "--gc-sections", "--strip-debug"])
        .args(entries.iter().map(|entry| format!("--undefined={entry}")));
    run(link.arg(built).arg("-o").arg(&object))?;
    let mut trim = clang.tool("llvm-objcopy")?;
    trim.args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd"]);
    run(trim
        .args(entries.iter().map(|entry| format!("--keep-global-symbol={entry}")))
        .arg(&object))?;
    run(clang.tool("llvm-ar")?.arg("rcs").arg(library).arg(object))
}

/// Builds the installation with `variants` of the runtime.
pub fn build(variants: &[Variant]) -> Result<()> {
    crate::rust::ensure_source()?;
    let clang = setup::ensure_clang(&device::TOOLS)?;
    let cuda = setup::ensure_cuda()?;
    let (dist, release) = (workspace::dist(), workspace::target().join("release"));
    eprintln!("building {}", dist.display());
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    for folder in ["bin", "include", "lib"] {
        fs::create_dir_all(dist.join(folder))?;
    }
    run(cargo().args(["build", "--quiet", "--release", "--package", "warpstack-cli"]))?;
    fs::copy(release.join("warpstack"), dist.join("bin/warpstack"))?;
    let stand_ins = dist.join(stand_in::FOLDER).join("bin");
    fs::create_dir_all(&stand_ins)?;
    for tool in stand_in::TOOLS {
        std::os::unix::fs::symlink("../../bin/warpstack", stand_ins.join(tool))?;
    }
    write_host_library(&clang, &dist.join("lib/libwarpstack.a"))?;
    fs::copy(workspace::root().join("include/warpstack.h"), dist.join("include/warpstack.h"))?;
    crate::parallel::map(variants, |&variant| {
        let libraries = variant.libraries(&dist);
        fs::create_dir_all(&libraries)?;
        let build = Build::new(&clang, variant)?;
        build.write_openmp_libraries(&libraries)?;
        build.write_header_libraries(&libraries, &cuda)
    })?;
    crate::simulator::install(&clang, &dist, variants)
}

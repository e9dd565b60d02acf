//! `cargo xtask dist`: the command, the libraries and the header, in `target/dist`.

use crate::device::{self, Build};
use crate::heap_service::HeapService;
use crate::toolchain::Toolchain;
use crate::workspace::{self, cargo};
use anyhow::Result;
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpstack_cli::bitcode::Vendor;
use warpstack_cli::clang::{CURRENT, Clang, PREFERRED};
use warpstack_cli::compile::joined;
use warpstack_cli::linker::Linker;
use warpstack_cli::process::{output, run};
use warpstack_cli::progress::{self, step};
use warpstack_cli::variant::{Heap, Variant};
use warpstack_cli::{link_passes, setup, stand_in};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The functions that `include/warpstack.h` declares.
pub fn header_entries() -> Result<Vec<String>> {
    let header = fs::read_to_string(workspace::root().join("include/warpstack.h"))?;
    let declaration = Regex::new(r"(?m)^WARPSTACK_API [^(]*\b(\w+)\(")?;
    Ok(declaration.captures_iter(&header).map(|found| found[1].to_owned()).collect())
}

/// Writes the header's entries for host threads, and the constructor in `one_libomp.c`.
fn write_host_library(clang: &Clang, library: &Path) -> Result<()> {
    run(cargo().args(["rustc", "--quiet", "--release", "--lib", "--crate-type", "staticlib"]))?;
    let built = workspace::target().join("release/libwarpstack.a");
    write_trimmed_library(clang, &built, &header_entries()?, library)?;
    add_c_object(clang, "one_libomp.c", &workspace::target().join("release"), &[library.into()])
}

/// Compiles `source`, a file beside this one that may embed those in `work`, into each of `libraries`.
pub fn add_c_object(clang: &Clang, source: &str, work: &Path, libraries: &[PathBuf]) -> Result<()> {
    let object = work.join(source).with_extension("o");
    let mut compile = Command::new(&clang.path);
    compile.args(["-std=c23", "-fPIC", "-c"]).arg(joined("--embed-dir=", work));
    output(compile.arg(workspace::root().join("xtask/src").join(source)).arg("-o").arg(&object))?;
    libraries
        .iter()
        .try_for_each(|library| run(clang.tool("llvm-ar")?.arg("rs").arg(library).arg(&object)))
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

/// Writes what `find_package(warpstack)` reads to the installation at `dist`.
fn write_cmake_package(dist: &Path) -> Result<()> {
    let folder = dist.join("lib/cmake/warpstack");
    fs::create_dir_all(&folder)?;
    for name in ["warpstack-config.cmake", "warpstack-config-version.cmake"] {
        let text = fs::read_to_string(workspace::root().join("cli/cmake").join(name))?;
        fs::write(folder.join(name), text.replace("@VERSION@", VERSION))?;
    }
    Ok(())
}

/// Writes each of `variants` as `tools` compile it, and passes its folder and bitcode to `more`.
fn write_runtimes(
    tools: &Toolchain,
    variants: &[Variant],
    more: impl Fn(&Build, &Path, &Path) -> Result<()> + Sync + Send,
) -> Result<()> {
    let what = format!("compiling the runtime for {}", tools.vendor.triple());
    let progress = progress::counter(what, variants.len() + 1);
    let math = tools.math()?;
    progress.inc(1);
    crate::parallel::map(variants, |&variant| {
        let libraries = variant.libraries(&workspace::dist());
        let folder = tools.vendor.folder(&libraries, tools.clang.version);
        fs::create_dir_all(&folder)?;
        let build = Build::new(tools, variant)?;
        more(&build, &folder, &build.write_openmp_libraries(&folder, &math)?)?;
        progress.inc(1);
        Ok(())
    })
    .map(drop)
}

/// Adds to the installation the bitcode that clang `version` and later ones need, if they do.
pub fn add_for_clang(version: u32, variants: &[Variant]) -> Result<()> {
    if version >= PREFERRED {
        return Ok(());
    }
    eprintln!("adding the runtime for clang {version}");
    let clang = Clang::installed(version).find(|clang| clang.has_tools(&device::TOOLS));
    // The oldest version's bitcode serves them all, and Debian has its tools.
    let clang = clang
        .map_or_else(|| setup::ensure_offloading_clang(*CURRENT.start(), &device::TOOLS), Ok)?;
    write_runtimes(&Toolchain::new(clang, Vendor::Nvidia)?, variants, |_, _, _| Ok(()))
}

/// Adds to the installation those of `variants` that AMD GPUs can run.
pub fn add_for_amd(variants: &[Variant]) -> Result<()> {
    let tools = Toolchain::new(setup::ensure_clang(&device::TOOLS)?, Vendor::Amd)?;
    let variants = variants.iter().copied().filter(|variant| variant.heap != Heap::Vendor);
    write_runtimes(&tools, &Vec::from_iter(variants), |_, _, _| Ok(()))
}

/// Builds the installation with `variants` of the runtime.
pub fn build(variants: &[Variant]) -> Result<()> {
    build_around(None, variants)
}

/// Does the same, with `command` as its `warpstack` if that is built already.
pub fn build_around(command: Option<&Path>, variants: &[Variant]) -> Result<()> {
    let clang = setup::ensure_clang(&device::TOOLS)?;
    let tools = Toolchain::new(clang.clone(), Vendor::Nvidia)?;
    let cuda = setup::ensure_cuda()?;
    let (dist, release) = (workspace::dist(), workspace::target().join("release"));
    eprintln!("building {}", dist.display());
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    for folder in ["bin", "include", "lib"] {
        fs::create_dir_all(dist.join(folder))?;
    }
    if command.is_none() {
        let mut build = cargo();
        build.args(["build", "--quiet", "--release", "--package", "warpstack-cli"]);
        step("compiling the command", || run(build.arg("--no-default-features")))?;
    }
    fs::copy(command.unwrap_or(&release.join("warpstack")), dist.join("bin/warpstack"))?;
    let assemblers = stand_in::TOOLS.map(|tool| (dist.join(stand_in::FOLDER).join("bin"), tool));
    let linkers = Linker::ALL.map(|linker| (linker.folder(&dist), linker.name()));
    for (folder, tool) in assemblers.into_iter().chain(linkers) {
        fs::create_dir_all(&folder)?;
        std::os::unix::fs::symlink("../../bin/warpstack", folder.join(tool))?;
    }
    link_passes::install(&dist)?;
    write_cmake_package(&dist)?;
    fs::copy(workspace::root().join("LICENSE"), dist.join("LICENSE"))?;
    step("compiling the runtime for the host", || {
        write_host_library(&clang, &dist.join("lib/libwarpstack.a"))
    })?;
    fs::copy(workspace::root().join("include/warpstack.h"), dist.join("include/warpstack.h"))?;
    let service = step("compiling the heap service", || HeapService::build(&clang, &dist))?;
    write_runtimes(&tools, variants, |build, libraries, runtime| {
        build.write_heap_service(libraries, &service)?;
        build.write_old_clang_library(libraries, runtime)?;
        build.write_header_libraries(libraries, &cuda)
    })?;
    step("compiling the simulator", || crate::simulator::install(&clang, &dist, variants))
}

/// Writes the installation as one file, which works wherever it is unpacked.
pub fn write_archive() -> Result<()> {
    let name = format!("warpstack-{VERSION}-{}-linux", std::env::consts::ARCH);
    let archive = workspace::target().join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--sort=name"]);
    tar.arg(format!("--transform=s/^dist/{name}/")).arg("--file").arg(&archive);
    tar.current_dir(workspace::target()).arg("dist");
    step(format!("writing {}", archive.display()), || run(&mut tar))
}

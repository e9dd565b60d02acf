//! Compiles the runtime for the GPU, and turns it into the libraries that users link.

use crate::ir;
use crate::workspace::{self, cargo};
use anyhow::{Context, Result, ensure};
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpstack_cli::clang::Clang;
use warpstack_cli::compile::joined;
use warpstack_cli::process::{output, run};
use warpstack_cli::stand_in::{REGISTER_LIMIT, RUNTIME_PTX};
use warpstack_cli::variant::Variant;

/// The LLVM programs that this uses.
pub const TOOLS: [&str; 6] = ["llvm-objcopy", "llvm-link", "opt", "llc", "llvm-ar", "llvm-nm"];
/// Rust's name for the GPU.
pub const TARGET: &str = "nvptx64-nvidia-cuda";
/// The oldest GPU and PTX that have all the instructions that the runtime uses.
const OLDEST_GPU: [&str; 2] = ["-mcpu=sm_70", "-mattr=+ptx63"];
/// What the driver, the host library or NVIDIA's heap supplies.
const SUPPLIED: [&str; 5] = ["__assertfail", "vprintf", "warpstack_dynamic_area", "malloc", "free"];

/// `cargo SUBCOMMAND` for the runtime on the GPU, whose `core` is built from source.
pub fn cargo_for_gpu(subcommand: &str) -> Command {
    let mut command = cargo();
    command.env("RUSTC_BOOTSTRAP", "1").args([
        subcommand,
        "--quiet",
        "--release",
        "-Zbuild-std=core",
        "--target",
        TARGET,
    ]);
    command.arg("--target-dir").arg(workspace::target().join("device"));
    command
}

/// The runtime's IR, before any LLVM pass has seen it.
fn unoptimised_ir(features: &[&str], work: &Path) -> Result<String> {
    let ir = work.join("rustc.ll");
    let mut cargo = cargo_for_gpu("rustc");
    cargo.args(["--lib", "--features", &features.join(",")]).arg("--");
    // Jump threading copies blocks, and would copy a warp's vote into both arms of a branch.
    cargo.args([
        "-Ccodegen-units=1",
        "-Cno-prepopulate-passes",
        "-Csymbol-mangling-version=v0",
        "-Zmir-enable-passes=-JumpThreading",
    ]);
    run(cargo.arg(format!("--emit=llvm-ir={}", ir.display())))?;
    fs::read_to_string(&ir)
        .with_context(|| format!("rustc did not write {}; remove target/device", ir.display()))
}

/// Compiles `package`, which is Rust GPU code, to bitcode that a program can link.
pub fn library_bitcode(package: &str) -> Result<PathBuf> {
    let bitcode = workspace::target().join("device").join(package).with_extension("bc");
    run(cargo_for_gpu("rustc")
        .args(["--package", package, "--", "-Ccodegen-units=1"])
        .arg(joined("--emit=llvm-bc=", &bitcode)))?;
    Ok(bitcode)
}

/// One variant's build.
pub struct Build<'a> {
    clang: &'a Clang,
    work: PathBuf,
    /// The whole runtime, not yet optimised.
    linked: PathBuf,
}

impl<'a> Build<'a> {
    /// Compiles `variant`.
    pub fn new(clang: &'a Clang, variant: Variant) -> Result<Self> {
        let work = variant.libraries(&workspace::target().join("device/work"));
        fs::create_dir_all(&work)?;
        let [annotated, linked] = ["annotated.ll", "linked.bc"].map(|name| work.join(name));
        fs::write(&annotated, ir::annotate(&unoptimised_ir(&variant.features(), &work)?))?;
        let variables = workspace::root().join("src/gpu/nvptx/variables.ll");
        let printf = workspace::root().join("src/gpu/nvptx/printf.ll");
        output(clang.tool("llvm-link")?.arg("--suppress-warnings").arg(annotated).args([variables, printf]).arg("-o").arg(&linked))
            .with_context(|| format!("clang {} cannot read what this rustc emits; it needs a rustc whose LLVM is no newer", clang.version))?;
        Ok(Self { clang, work, linked })
    }

    fn symbols(&self, bitcode: &Path, kind: &str) -> Result<Vec<String>> {
        let names = output(
            self.clang
                .tool("llvm-nm")?
                .args([kind, "--extern-only", "--just-symbol-name"])
                .arg(bitcode),
        )?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    /// Writes the optimised runtime, exporting the symbols for which `exported` holds: as an archive
    /// of bitcode called `archive`, and as `ptx`.
    fn write_library(
        &self,
        archive: &Path,
        ptx: &Path,
        exported: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut exports = self.symbols(&self.linked, "--defined-only")?;
        exports.retain(|name| exported(name));
        let mut opt = self.clang.tool("opt")?;
        // The second round passes the heap's address, which the first finds, into the slow paths.
        opt.arg("-passes=internalize,globaldce,default<O2>,default<O2>");
        opt.arg(format!("-internalize-public-api-list={}", exports.join(",")));
        let optimised = ir::prepare_for_linking(&output(opt.arg("-S").arg(&self.linked))?);

        let work = self.work.join(archive.file_stem().context("an archive has a name")?);
        let [text, bitcode] = ["ll", "bc"].map(|kind| work.with_extension(kind));
        fs::write(&text, optimised)?;
        output(self.clang.tool("opt")?.arg(text).arg("-o").arg(&bitcode))?;
        let mut missing = self.symbols(&bitcode, "--undefined-only")?;
        missing.retain(|name| !SUPPLIED.contains(&&**name));
        ensure!(
            missing.is_empty(),
            "the device code calls {missing:?}, which no GPU has; it may have a path that panics"
        );
        self.archive(&bitcode, archive)?;
        output(self.clang.tool("llc")?.args(OLDEST_GPU).arg(bitcode).arg("-o").arg(ptx)).map(drop)
    }

    /// Writes the OpenMP runtime to `libraries`.
    pub fn write_openmp_libraries(&self, libraries: &Path) -> Result<()> {
        let empty = self.work.join("empty.ll");
        let rust_symbol = Regex::new(r"^(_R|team_memory_|device_environment_memory)")?;
        self.write_library(
            &libraries.join("libompdevice.a"),
            &libraries.join(RUNTIME_PTX),
            |name| !rust_symbol.is_match(name),
        )?;
        // clang copies this library into every translation unit, where state would not be shared.
        fs::write(&empty, format!("target triple = \"{TARGET}\"\n"))?;
        output(
            self.clang
                .tool("opt")?
                .arg(empty)
                .arg("-o")
                .arg(libraries.join("libomptarget-nvptx.bc")),
        )
        .map(drop)
    }

    /// Writes the libraries behind `warpstack.h` for clang and nvcc. They leave `malloc` alone.
    pub fn write_header_libraries(&self, libraries: &Path, cuda: &Path) -> Result<()> {
        let entries = crate::dist::header_entries()?;
        let [ptx, fatbin, object] =
            ["ptx", "fatbin", "o"].map(|kind| self.work.join("header").with_extension(kind));
        self.write_library(&libraries.join("libwarpstack-nvptx.a"), &ptx, |name| {
            entries.iter().any(|entry| entry == name)
        })?;
        let mut fatbinary = Command::new(cuda.join("bin/fatbinary"));
        fatbinary.current_dir(&self.work).args(["-64", "--device-c"]);
        fatbinary.arg(format!("--cmdline=--compile-only --maxrregcount={REGISTER_LIMIT}"));
        output(
            fatbinary
                .arg("--image3=kind=ptx,sm=75,file=header.ptx")
                .arg(joined("--create=", fatbin)),
        )?;
        let mut clang = Command::new(&self.clang.path);
        clang.args(["-std=c23", "-fPIC", "-c"]).arg(joined("--embed-dir=", &self.work));
        output(
            clang.arg(workspace::root().join("xtask/src/nvcc_module.c")).arg("-o").arg(&object),
        )?;
        self.archive(&object, &libraries.join("libwarpstack-cuda.a"))
    }

    fn archive(&self, member: &Path, archive: &Path) -> Result<()> {
        output(self.clang.tool("llvm-ar")?.arg("rcs").arg(archive).arg(member)).map(drop)
    }
}

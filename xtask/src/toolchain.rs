//! A rustc and an LLVM that together turn Rust into bitcode for one make of GPU.

use crate::rust::Rust;
use crate::{ir, workspace};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpstack_cli::bitcode::Vendor;
use warpstack_cli::clang::Clang;
use warpstack_cli::compile::joined;
use warpstack_cli::process::{output, run};

/// What the driver, the host library or NVIDIA's heap supplies.
const SUPPLIED: [&str; 5] = ["__assertfail", "vprintf", "warpstack_dynamic_area", "malloc", "free"];

pub struct Toolchain {
    /// Its LLVM writes the bitcode, which that version and later ones can read.
    pub clang: Clang,
    pub vendor: Vendor,
    rust: Rust,
}

impl Toolchain {
    /// Pairs `clang` with a rustc whose output it reads, which is installed if it is missing.
    pub fn new(clang: Clang, vendor: Vendor) -> Result<Self> {
        let rust = Rust::readable_by(clang.version)?;
        ensure!(
            rust.has_target(vendor.triple())?,
            "{} needs rustc 1.86 or later, with an LLVM no newer than {}",
            vendor.triple(),
            clang.version
        );
        Ok(Self { clang, vendor, rust })
    }

    /// `cargo SUBCOMMAND` for the GPU, whose `core` is built from source.
    pub fn cargo(&self, subcommand: &str) -> Command {
        self.rust.cargo_for(self.vendor, subcommand)
    }

    /// A folder for what this toolchain makes on the way, under the one for `purpose`.
    pub fn work(&self, purpose: impl FnOnce(&Path) -> PathBuf) -> Result<PathBuf> {
        let work = purpose(&workspace::target().join("device/work"));
        let work = self.vendor.folder(&work, self.clang.version);
        fs::create_dir_all(&work)?;
        Ok(work)
    }

    /// Runs `rustc`, which is [`Self::cargo`] up to rustc's own flags, and joins its output with
    /// the checkout's `handwritten` IR. Returns the bitcode, which is in `work`.
    pub fn compile(
        &self,
        mut rustc: Command,
        handwritten: &[&str],
        work: &Path,
    ) -> Result<PathBuf> {
        let [empty, emitted, annotated, linked] =
            ["empty.bc", "rustc.ll", "annotated.ll", "linked.bc"].map(|name| work.join(name));
        rustc.args(["-Ccodegen-units=1", "-Csymbol-mangling-version=v0"]);
        run(rustc.arg(joined("--emit=llvm-ir=", &emitted)))?;
        let ir = fs::read_to_string(&emitted).with_context(|| {
            format!("rustc did not write {}; remove target/device", emitted.display())
        })?;
        fs::write(&annotated, ir::annotate(&ir))?;
        let mut link = self.clang.tool("llvm-link")?;
        // The first module gives the result this LLVM's data layout, about which its links would warn.
        self.write_empty_module(&empty)?;
        link.arg("--suppress-warnings").arg(empty).arg(annotated);
        link.args(handwritten.iter().map(|file| workspace::root().join(file)));
        output(link.arg("-o").arg(&linked))?;
        Ok(linked)
    }

    fn symbols(&self, bitcode: &Path, kind: &str) -> Result<Vec<String>> {
        let mut list = self.clang.tool("llvm-nm")?;
        let names = output(list.args([kind, "--extern-only", "--just-symbol-name"]).arg(bitcode))?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    /// Runs `passes` on `linked`, of which only the symbols for which `exported` holds stay visible.
    /// Returns the IR.
    pub fn optimise(
        &self,
        linked: &Path,
        passes: &str,
        exported: impl Fn(&str) -> bool,
    ) -> Result<String> {
        let mut exports = self.symbols(linked, "--defined-only")?;
        exports.retain(|name| exported(name));
        let mut opt = self.clang.tool("opt")?;
        opt.arg(format!("-passes=internalize,globaldce,{passes}"));
        opt.arg(format!("-internalize-public-api-list={}", exports.join(",")));
        Ok(ir::prepare_for_linking(&output(opt.arg("-S").arg(linked))?))
    }

    /// Writes `ir` as `bitcode`, and fails if it needs a symbol that no GPU has.
    pub fn assemble(&self, ir: &str, bitcode: &Path) -> Result<()> {
        let text = tempfile::NamedTempFile::new()?;
        fs::write(&text, ir)?;
        output(self.clang.tool("opt")?.stdin(text.reopen()?).arg("-o").arg(bitcode))?;
        let mut missing = self.symbols(bitcode, "--undefined-only")?;
        missing.retain(|name| !SUPPLIED.contains(&&**name));
        ensure!(
            missing.is_empty(),
            "{} calls {missing:?}, which no GPU has; it may have a path that panics",
            bitcode.display()
        );
        Ok(())
    }

    /// Writes `bitcode` that defines nothing.
    pub fn write_empty_module(&self, bitcode: &Path) -> Result<()> {
        self.assemble(&format!("target triple = \"{}\"\n", self.vendor.triple()), bitcode)
    }

    /// Writes an archive of `members`.
    pub fn archive(&self, members: &[&Path], archive: &Path) -> Result<()> {
        output(self.clang.tool("llvm-ar")?.arg("rcs").arg(archive).args(members)).map(drop)
    }

    /// Compiles the math library, and returns its bitcode.
    pub fn math(&self) -> Result<PathBuf> {
        let work = self.work(|work| work.join("math"))?;
        let mut rustc = self.cargo("rustc");
        rustc.args(["--package", "warpstack-math", "--crate-type", "staticlib"]);
        // A merged function is an alias, which would be neither weak nor hidden.
        rustc.args(["--", "-Cembed-bitcode=yes", "-Clto=fat", "-Zmerge-functions=disabled"]);
        let handwritten = (self.vendor == Vendor::Amd).then_some("math/src/ocml.ll");
        let linked = self.compile(rustc, handwritten.as_slice(), &work)?;
        let ir = self.optimise(&linked, "function-attrs", |name| !name.starts_with("_R"))?;
        let bitcode = work.join("math.bc");
        self.assemble(&ir::yield_to_the_program(&ir), &bitcode)?;
        Ok(bitcode)
    }
}

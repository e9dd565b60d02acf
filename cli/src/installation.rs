//! Finds the runtime's libraries, and builds them for a command that `cargo install` made.
//!
//! Cargo installs nothing but programs. Such a command therefore carries warpstack's source, from
//! which set-up builds an installation in the user's data folder.

use crate::bitcode::ARCHIVE;
use crate::clang::CURRENT;
use crate::{process, setup};
use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::TypedValueParser;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The start of the names of the installations that set-up builds.
pub const BUILT_BY_SETUP: &str = "runtime-";
/// The path and the contents of each file of the workspace, if this program carries them.
static SOURCE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/source.rs"));

/// Which builds of the runtime an installation has.
#[derive(Args, Default, PartialEq)]
pub struct Contents {
    /// Also builds the runtime for these compilers, of which 19 to 21 need Rust 1.85
    #[arg(long, value_name = "VERSION", value_delimiter = ',', value_parser = current_clang())]
    pub clang: Vec<u32>,
    /// Also builds the runtime for AMD GPUs
    #[arg(long)]
    pub amd: bool,
    /// Only builds the runtime that a link gets without warpstack's flags
    #[arg(long)]
    pub default_only: bool,
}

/// Parses one of the [`CURRENT`] versions of clang.
pub fn current_clang() -> impl TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(i64::from(*CURRENT.start())..=i64::from(*CURRENT.end()))
}

fn is_installation(prefix: &Path) -> bool {
    prefix.join("lib").join(ARCHIVE).exists()
}

/// The installation in whose `bin` this program is.
fn around_this_program() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    program.ancestors().nth(2).filter(|prefix| is_installation(prefix)).map(Into::into)
}

/// Where set-up builds this program's source. Another version has another folder.
fn folder_for_source() -> Result<PathBuf> {
    ensure!(
        !SOURCE.is_empty(),
        "this program has no runtime beside it, and no source to build one from; \
         use bin/warpstack of a whole archive, or `cargo install --git`"
    );
    Ok(setup::tools_folder()?.join(format!("{BUILT_BY_SETUP}{}", env!("WARPSTACK_SOURCE_DIGEST"))))
}

/// The folder with the `lib` and `include` that go with this program.
pub fn find() -> Result<PathBuf> {
    if let Some(prefix) = around_this_program() {
        return Ok(prefix);
    }
    let prefix = folder_for_source()?;
    ensure!(is_installation(&prefix), "the runtime has not been built. Run `warpstack setup`");
    Ok(prefix)
}

/// The command that builds this program's installation.
pub fn builder() -> &'static str {
    if SOURCE.is_empty() { "cargo xtask dist" } else { "warpstack setup" }
}

/// The installation, built first if it is missing or may lack some of `contents`.
pub fn ensure(contents: &Contents) -> Result<PathBuf> {
    let usual = *contents == Contents::default();
    if let Some(prefix) = around_this_program().filter(|_| SOURCE.is_empty()) {
        ensure!(
            usual,
            "{} is already built; give that option to `{}`",
            prefix.display(),
            builder()
        );
        return Ok(prefix);
    }
    let prefix = folder_for_source()?;
    // A build with `--default-only` lacks this variant.
    let checked = crate::variant::Variant { checked: true, ..Default::default() };
    if !usual || !checked.libraries(&prefix).exists() {
        build(&prefix, contents).context("cannot build the runtime")?;
    }
    Ok(prefix)
}

fn build(prefix: &Path, contents: &Contents) -> Result<()> {
    eprintln!("warpstack: building the runtime for {}", prefix.display());
    fs::create_dir_all(setup::tools_folder()?)?;
    let work = tempfile::tempdir_in(setup::tools_folder()?)?;
    for (path, text) in SOURCE {
        let path = work.path().join(path);
        fs::create_dir_all(path.parent().expect("a file is in a folder"))?;
        fs::write(path, text)?;
    }
    let mut cargo = Command::new("cargo");
    cargo.current_dir(&work).env("CARGO_TARGET_DIR", work.path().join("target"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    cargo.args(["run", "--locked", "--package", "xtask", "--", "dist"]);
    cargo.arg("--command").arg(std::env::current_exe()?);
    cargo.args(contents.clang.iter().map(|version| format!("--clang={version}")));
    cargo.args(contents.amd.then_some("--amd"));
    process::run(cargo.args(contents.default_only.then_some("--default-only")))?;
    setup::replace_folder(prefix, &work.path().join("target/dist"))
}

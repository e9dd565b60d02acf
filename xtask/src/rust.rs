//! Picks the Rust toolchain that compiles for GPUs, and installs the parts that are missing.

use crate::workspace::{self, cargo};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use warpstack_cli::bitcode::Vendor;
use warpstack_cli::process::output;
use warpstack_cli::setup;

const SOURCE: &str = "lib/rustlib/src/rust/library";
/// The release that compiles for a clang too old for the user's rustc. Its LLVM is 19.
const OLD_RELEASE: &str = "1.85.1";

/// A Rust toolchain that has the source of `core`.
pub enum Rust {
    /// The one that built this program.
    Current,
    /// [`OLD_RELEASE`], with the folder of its programs.
    Old(PathBuf),
}

impl Rust {
    /// The current toolchain if LLVM `version` can read its output, or else the old one.
    pub fn readable_by(version: u32) -> Result<Self> {
        let banner = Self::Current.ask(&["--version", "--verbose"])?;
        let own = banner.split_once("LLVM version: ").and_then(|(_, rest)| rest.split('.').next());
        if own.context("rustc gave no LLVM version")?.parse::<u32>()? <= version {
            ensure_source()?;
            return Ok(Self::Current);
        }
        ensure_old_release().map(Self::Old).with_context(|| {
            format!("clang {version} cannot read what this rustc emits, and so needs Rust {OLD_RELEASE} with rust-src")
        })
    }

    fn ask(&self, question: &[&str]) -> Result<String> {
        let rustc = match self {
            Self::Current => "rustc".into(),
            Self::Old(programs) => programs.join("rustc"),
        };
        output(Command::new(rustc).args(question))
    }

    /// Whether it can compile for `triple`.
    pub fn has_target(&self, triple: &str) -> Result<bool> {
        Ok(self.ask(&["--print", "target-list"])?.lines().any(|target| target == triple))
    }

    /// `cargo SUBCOMMAND` for `vendor`'s GPUs, whose `core` is built from source.
    pub fn cargo_for(&self, vendor: Vendor, subcommand: &str) -> Command {
        let mut built = workspace::target().join("device");
        let mut command = cargo();
        if let Self::Old(programs) = self {
            command = Command::new(programs.join("cargo"));
            command.current_dir(workspace::root()).env("RUSTC", programs.join("rustc"));
            built.push(OLD_RELEASE);
        }
        if vendor == Vendor::Amd {
            // rustc insists on a GPU, which `ir::annotate` takes off again, and links only bitcode.
            let flags = ["-Ctarget-cpu=gfx900", "-Clinker-plugin-lto", "-Cembed-bitcode=yes"];
            command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
            // Cargo builds in one folder at a time.
            built.push("amdgpu");
        }
        command.env("RUSTC_BOOTSTRAP", "1");
        command.args([subcommand, "--quiet", "--release", "-Zbuild-std=core"]);
        command.args(["--target", vendor.triple(), "--target-dir"]).arg(built);
        command
    }
}

/// The folder of [`OLD_RELEASE`]'s programs, from rustup or else from conda-forge.
fn ensure_old_release() -> Result<PathBuf> {
    let conda = setup::tools_folder()?.join(format!("rust-{OLD_RELEASE}"));
    let rustup = |arguments: &[&str]| output(Command::new("rustup").args(arguments));
    let installed = || {
        let rustc = rustup(&["which", "--toolchain", OLD_RELEASE, "rustc"]).ok();
        let root = rustc.and_then(|path| Some(Path::new(path.trim()).ancestors().nth(2)?.into()));
        let mut roots = root.into_iter().chain([conda.clone()]);
        roots.find(|root| root.join(SOURCE).exists()).map(|root| root.join("bin"))
    };
    if installed().is_none() {
        eprintln!("installing Rust {OLD_RELEASE} with rustup");
        let parts = ["--no-self-update", "--profile=minimal", "--component=rust-src"];
        if let Err(refusal) = rustup(&[&["toolchain", "install", OLD_RELEASE], &parts[..]].concat())
        {
            let packages = ["rust", "rust-src"].map(|name| format!("{name}={OLD_RELEASE}"));
            let packages = packages.each_ref().map(String::as_str);
            ensure!(setup::install_conda(&conda, &packages)?, refusal);
        }
    }
    installed().context("it was installed without rust-src")
}

fn add_component(component: &str) -> Result<()> {
    eprintln!("installing {component} with rustup");
    output(Command::new("rustup").args(["component", "add", component])).map(drop)
}

/// Makes sure that `cargo fmt` or `cargo clippy`, which `component` supplies, runs.
pub fn ensure_cargo_tool(component: &str) -> Result<()> {
    if output(cargo().args([component.trim_start_matches("rust"), "--version"])).is_ok() {
        return Ok(());
    }
    add_component(component)
        .with_context(|| format!("{component} is missing, and rustup cannot install it"))
}

/// Makes sure that the toolchain has the source of `core`, which is compiled for the GPU.
pub fn ensure_source() -> Result<()> {
    let rustc = |question: &[&str]| Rust::Current.ask(question);
    let source = PathBuf::from(rustc(&["--print", "sysroot"])?.trim()).join(SOURCE);
    if source.exists() {
        return Ok(());
    }
    add_component("rust-src").or_else(|refusal| {
        let banner = rustc(&["--version"])?;
        let version = banner.split(' ').nth(1).context("rustc gave no version")?;
        let folder = setup::tools_folder()?.join(format!("rust-src-{version}"));
        let installed = setup::install_conda(&folder, &[&format!("rust-src={version}")])?;
        ensure!(
            installed,
            "rust-src {version} is missing, and rustup cannot install it: {refusal}"
        );
        std::fs::create_dir_all(source.parent().expect("the path has several parts"))?;
        Ok(std::os::unix::fs::symlink(folder.join(SOURCE), &source)?)
    })
}

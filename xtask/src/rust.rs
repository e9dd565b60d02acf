//! Installs the parts of the Rust toolchain that are missing.

use crate::workspace::cargo;
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use std::process::Command;
use warpstack_cli::process::output;
use warpstack_cli::setup;

const SOURCE: &str = "lib/rustlib/src/rust/library";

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
    let rustc = |question: &[&str]| output(Command::new("rustc").args(question));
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

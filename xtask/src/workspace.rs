//! Where things are in the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// The folder for everything that is built.
pub fn target() -> PathBuf {
    root().join("target")
}

/// The installation that `cargo xtask dist` writes.
pub fn dist() -> PathBuf {
    target().join("dist")
}

/// Cargo, at the top of the checkout.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root()).env("CARGO_TARGET_DIR", target());
    cargo
}

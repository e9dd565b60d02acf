//! Checks that the published crates compile from what `cargo package` puts in them.
//!
//! Cargo's own check cannot serve. It unpacks a crate's siblings into its registry cache once for each
//! version, and so compiles against whatever they held the first time.

use crate::workspace::{self, cargo};
use anyhow::Result;
use std::fs;
use std::process::Command;
use warpstack_cli::process::run;

/// The crates that a registry could hold.
const PUBLISHED: [&str; 5] =
    ["warpstack", "warpstack-cli", "warpstack-device", "warpstack-host", "warpstack-sim"];

/// Packages the crates, and compiles them as a workspace of their own.
pub fn check() -> Result<()> {
    let mut package = cargo();
    package.args(["package", "--quiet", "--allow-dirty", "--no-verify"]);
    run(package.args(PUBLISHED.map(|name| format!("--package={name}"))))?;
    let unpacked = tempfile::tempdir()?;
    let mut manifest =
        String::from("[workspace]\nresolver = '3'\nmembers = ['warpstack-*']\n[patch.crates-io]\n");
    for name in PUBLISHED {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = workspace::target().join(format!("package/{folder}.crate"));
        let mut tar = Command::new("tar");
        run(tar.args(["--extract", "--touch", "--file"]).arg(archive).current_dir(&unpacked))?;
        manifest += &format!("{name}.path = '{folder}'\n");
    }
    fs::write(unpacked.path().join("Cargo.toml"), manifest)?;
    fs::copy(workspace::root().join("Cargo.lock"), unpacked.path().join("Cargo.lock"))?;
    let mut check = cargo();
    run(check.args(["check", "--quiet", "--manifest-path"]).arg(unpacked.path().join("Cargo.toml")))
}

//! Finds the compiler, and the host library that goes with it.

use crate::{process, setup};
use anyhow::{Context, Result, bail};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The environment variable that picks the compiler.
pub const CHOICE: &str = "WARPSTACK_CLANG";
/// The environment variable with the folder of `libomptarget`, where that is not beside the compiler.
pub const HOST_LIBRARY: &str = "WARPSTACK_HOST_LIBRARY";
/// The version that is looked for first, and that set-up installs.
pub const PREFERRED: u32 = 22;
/// The versions that link the runtime as bitcode.
pub const CURRENT: RangeInclusive<u32> = 19..=23;
/// The versions whose programs the preferred version's host library can run.
pub const PREFERRED_HOST: RangeInclusive<u32> = 20..=PREFERRED;
/// The versions that emit `__kmpc_data_sharing_push_stack`.
pub const OLD: RangeInclusive<u32> = 8..=12;

/// An installed clang.
#[derive(Clone, Debug)]
pub struct Clang {
    /// The program.
    pub path: PathBuf,
    /// Its major version.
    pub version: u32,
}

impl Clang {
    /// The compiler that the user chose, or else [`Self::preferred`], or else the newest that can offload.
    pub fn chosen() -> Result<Self> {
        let Some(choice) = std::env::var_os(CHOICE).filter(|choice| !choice.is_empty()) else {
            return Self::preferred()
                .or_else(|missing| CURRENT.rev().find_map(Self::offloading).ok_or(missing));
        };
        let path = which::which(&choice)
            .with_context(|| format!("{CHOICE} is {choice:?}, which is not a program"))?;
        let clang = Self::at(path)?;
        if !CURRENT.contains(&clang.version) && !clang.is_old() {
            let [current, old] =
                [CURRENT, OLD].map(|all| format!("{} to {}", all.start(), all.end()));
            bail!(
                "{CHOICE} names clang {}, but warpstack works with clang {current} and {old}. \
                 Unset it and run `warpstack setup` to get clang {PREFERRED}",
                clang.version
            );
        }
        Ok(clang)
    }

    /// A clang of the preferred version that can offload.
    pub fn preferred() -> Result<Self> {
        Self::offloading(PREFERRED).with_context(|| {
            format!(
                "found no clang {PREFERRED} with its offload library (libomptarget). \
                 Run `warpstack setup`, or name one in {CHOICE}"
            )
        })
    }

    /// A clang of `version` that has a host library of its own.
    fn offloading(version: u32) -> Option<Self> {
        Self::installed(version).find(|clang| clang.host_library().is_some())
    }

    /// Every clang of `version`: the system's, and then those that set-up installed.
    pub fn installed(version: u32) -> impl Iterator<Item = Self> {
        let on_path = [format!("clang-{version}"), "clang".into()].map(which::which);
        let set_up = [setup::llvm_folder(version), setup::conda_clang_folder(version)];
        (on_path.into_iter().flatten())
            .chain(set_up.into_iter().flatten().map(|folder| folder.join("bin/clang")))
            .filter_map(|path| Self::at(path).ok())
            .filter(move |clang| clang.version == version)
    }

    /// The clang at `path`.
    pub fn at(path: PathBuf) -> Result<Self> {
        let banner = process::output(Command::new(&path).arg("--version"))?;
        let version = banner
            .split_once("clang version ")
            .and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        let version = version.with_context(|| format!("{} is not clang", path.display()))?;
        Ok(Self { path, version })
    }

    /// Whether it is one of the [`OLD`] versions.
    pub fn is_old(&self) -> bool {
        OLD.contains(&self.version)
    }

    /// The folder that holds its `bin` and `lib`.
    fn prefix(&self) -> Option<PathBuf> {
        Some(self.path.canonicalize().ok()?.parent()?.parent()?.to_owned())
    }

    /// One of the LLVM programs that were installed with it.
    pub fn tool(&self, name: &str) -> Result<Command> {
        let path =
            self.prefix().map(|prefix| prefix.join("bin").join(name)).filter(|path| path.exists());
        let missing = || format!("{name} is not installed beside {}", self.path.display());
        Ok(Command::new(path.with_context(missing)?))
    }

    /// The folder of its `libomptarget`.
    pub fn host_library(&self) -> Option<PathBuf> {
        host_library_in(&self.prefix()?)
    }

    /// Whether the LLVM programs in `tools` were installed with it.
    pub fn has_tools(&self, tools: &[&str]) -> bool {
        tools.iter().all(|tool| self.tool(tool).is_ok())
    }
}

/// The folder that the user named in [`HOST_LIBRARY`], which must hold `libomptarget`.
pub fn named_host_library() -> Option<Result<PathBuf>> {
    let named = std::env::var_os(HOST_LIBRARY).filter(|folder| !folder.is_empty())?;
    let folder = Path::new(&named).canonicalize().ok().filter(|folder| has_host_library(folder));
    Some(
        folder
            .with_context(|| format!("{HOST_LIBRARY} is {named:?}, which has no libomptarget.so")),
    )
}

fn has_host_library(folder: &Path) -> bool {
    folder.join("libomptarget.so").exists()
}

/// The folder of `libomptarget` in the LLVM installation at `prefix`.
pub fn host_library_in(prefix: &Path) -> Option<PathBuf> {
    let per_target = format!("lib/{}-unknown-linux-gnu", std::env::consts::ARCH);
    let mut folders = ["lib", "lib64", &per_target].map(|folder| prefix.join(folder)).into_iter();
    folders.find(|folder| has_host_library(folder))
}

//! Finds the compiler, and the host library that goes with it.

use crate::{process, setup};
use anyhow::{Context, Result, bail};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The environment variable that picks the compiler.
pub const CHOICE: &str = "WARPSTACK_CLANG";
/// The version that is looked for first, and that set-up installs.
pub const PREFERRED: u32 = 22;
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
    /// The compiler that the user chose, or else [`Self::preferred`].
    pub fn chosen() -> Result<Self> {
        let Some(choice) = std::env::var_os(CHOICE).filter(|choice| !choice.is_empty()) else {
            return Self::preferred();
        };
        let path = which::which(&choice)
            .with_context(|| format!("{CHOICE} is {choice:?}, which is not a program"))?;
        let clang = Self::at(path)?;
        if clang.version != PREFERRED && !clang.is_old() {
            bail!(
                "{CHOICE} names clang {}, but warpstack works with clang {PREFERRED} and clang {} to {}. \
                 Unset it and run `warpstack setup` to get clang {PREFERRED}",
                clang.version,
                OLD.start(),
                OLD.end()
            );
        }
        Ok(clang)
    }

    /// A clang of the preferred version that can offload: the system's, or the one that set-up installed.
    pub fn preferred() -> Result<Self> {
        let on_path = [format!("clang-{PREFERRED}"), "clang".into()]
            .into_iter()
            .filter_map(|name| which::which(name).ok());
        on_path
            .chain([setup::llvm_folder(PREFERRED)?.join("bin/clang")])
            .filter_map(|path| Self::at(path).ok())
            .find(|clang| clang.version == PREFERRED && clang.host_library().is_some())
            .with_context(|| {
                format!(
                    "found no clang {PREFERRED} with its offload library (libomptarget). \
                     Run `warpstack setup`, or name one in {CHOICE}"
                )
            })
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
}

/// The folder of `libomptarget` in the LLVM installation at `prefix`.
pub fn host_library_in(prefix: &Path) -> Option<PathBuf> {
    let per_target = format!("lib/{}-unknown-linux-gnu", std::env::consts::ARCH);
    let mut folders = ["lib", "lib64", &per_target].map(|folder| prefix.join(folder)).into_iter();
    folders.find(|folder| folder.join("libomptarget.so").exists())
}

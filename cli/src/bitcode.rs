//! Where an installation keeps the runtime's bitcode for each make of GPU and each compiler.
//!
//! A clang reads bitcode from its own LLVM or an older one. Every installation has the preferred
//! version's, and one that serves older compilers has theirs in a folder beside it.

use crate::clang::{CURRENT, Clang, PREFERRED};
use anyhow::{Context, Result};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// The archive of the runtime and its math.
pub const ARCHIVE: &str = "libompdevice.a";
/// The same, with each member inside an object for the host.
pub const FAT_ARCHIVE: &str = "libomptarget.devicertl.a";
/// The versions of clang that link [`FAT_ARCHIVE`].
pub const FAT_ARCHIVE_READERS: RangeInclusive<u32> = 19..=20;

/// A make of GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// `sm_70` and later.
    Nvidia,
    /// `gfx90a` and the like.
    Amd,
}

impl Vendor {
    /// The target's name in LLVM and in Rust.
    pub fn triple(self) -> &'static str {
        match self {
            Self::Nvidia => "nvptx64-nvidia-cuda",
            Self::Amd => "amdgcn-amd-amdhsa",
        }
    }

    /// The empty library that clang asks for when it compiles.
    pub fn per_unit_library(self) -> &'static str {
        match self {
            Self::Nvidia => "libomptarget-nvptx.bc",
            Self::Amd => "libomptarget-amdgpu.bc",
        }
    }

    /// The folder, under a variant's `libraries`, of the bitcode that LLVM `version` wrote.
    pub fn folder(self, libraries: &Path, version: u32) -> PathBuf {
        let vendor = (self == Self::Amd).then(|| "amdgpu".to_owned());
        let version = (version != PREFERRED).then(|| format!("llvm-{version}"));
        vendor.into_iter().chain(version).fold(libraries.into(), |path, part| path.join(part))
    }

    /// The folder of the newest bitcode under `libraries` that `clang` can read.
    pub fn readable_folder(self, libraries: &Path, clang: &Clang) -> Result<PathBuf> {
        let version = clang.version;
        let folders = (*CURRENT.start()..=version).rev().map(|llvm| self.folder(libraries, llvm));
        folders.into_iter().find(|folder| folder.join(ARCHIVE).exists()).with_context(|| {
            let builder = crate::installation::builder();
            if !self.folder(libraries, PREFERRED).join(ARCHIVE).exists() {
                let option = if self == Self::Amd { " --amd" } else { "" };
                let place = libraries.display();
                return format!(
                    "{place} has no runtime for {}; build it with `{builder}{option}`",
                    self.triple()
                );
            }
            let remedy = match self {
                Self::Nvidia => format!("build with `{builder} --clang {version}`, or use"),
                Self::Amd => "AMD GPUs need".into(),
            };
            format!("the runtime's bitcode is too new for clang {version}; {remedy} clang {PREFERRED} or later")
        })
    }
}

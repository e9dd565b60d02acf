//! This program, run by clang in place of the linker that optimises kernels.

use crate::bitcode::Vendor;
use crate::clang::{CURRENT, Clang};
use crate::compile::joined;
use crate::gpus::for_device_link;
use crate::{link_passes, process, recursion, simulate};
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// The option that tells the stand-in the path of clang.
const CLANG: &str = "--warpstack-clang=";

/// A program that optimises a device link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linker {
    /// The linker wrapper of clang 19, which links the host's code too.
    Wrapper,
    /// The device linker that a later wrapper runs.
    Device(Vendor),
}

impl Linker {
    /// All of them.
    pub const ALL: [Self; 3] =
        [Self::Wrapper, Self::Device(Vendor::Nvidia), Self::Device(Vendor::Amd)];

    /// The one of `clang` for the GPUs of `vendor`.
    pub fn of(clang: &Clang, vendor: Vendor) -> Self {
        if clang.version == *CURRENT.start() { Self::Wrapper } else { Self::Device(vendor) }
    }

    /// The program's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wrapper => "clang-linker-wrapper",
            Self::Device(Vendor::Nvidia) => "clang-nvlink-wrapper",
            Self::Device(Vendor::Amd) => "ld.lld",
        }
    }

    /// The folder of the installation at `prefix` in which this program has that name. It holds nothing
    /// else, since clang looks there for the host's linker too.
    pub fn folder(self, prefix: &Path) -> PathBuf {
        prefix.join("libexec").join(self.name())
    }

    /// The flag that passes `option` on to LLVM.
    pub fn for_llvm(self, option: &str) -> String {
        match self {
            Self::Wrapper => format!("--offload-opt={option}"),
            Self::Device(_) => format!("--plugin-opt={option}"),
        }
    }

    /// The flag that has it run `passes`.
    pub fn running(self, passes: &str) -> String {
        match self {
            Self::Wrapper => self.for_llvm(&format!("-passes={passes}")),
            Self::Device(_) => format!("--lto-newpm-passes={passes}"),
        }
    }

    /// The flag that has it run the passes, and assemble nothing.
    pub fn only_optimising(self) -> &'static str {
        match self {
            Self::Wrapper => "--dry-run",
            Self::Device(_) => "--lto-emit-llvm",
        }
    }

    /// Has `command`, which is a clang, give it `flag`.
    pub fn pass(self, command: &mut Command, flag: impl AsRef<OsStr>) {
        match self {
            Self::Wrapper => _ = command.arg("-Xlinker").arg(flag),
            Self::Device(vendor) => for_device_link(command, vendor, flag),
        }
    }

    /// Has `command`, which is `clang`, run the stand-in that is installed at `prefix`.
    pub fn replace(self, command: &mut Command, clang: &Clang, prefix: &Path) {
        let search = joined("-B", self.folder(prefix));
        match self {
            Self::Wrapper => command.arg(search),
            Self::Device(vendor) => command
                .arg("-Xlinker")
                .arg(joined(&format!("--device-compiler={}=", vendor.triple()), search)),
        };
        self.pass(command, joined(CLANG, &clang.path));
    }

    /// Acts as the linker.
    pub fn stand_in(self, mut arguments: Vec<OsString>) -> Result<ExitStatus> {
        let clang = take(&mut arguments, CLANG)
            .context("only a link with warpstack's flags may run warpstack under this name")?;
        let clang = Clang::at(clang.into())?;
        let simulator = take(&mut arguments, simulate::LIBRARY_OPTION);
        // A link may be handed these options of the compile, each after an `-mllvm`.
        let defers =
            |pair: &[OsString]| link_passes::deferring_options().any(|option| pair[1] == *option);
        while let Some(at) = arguments.windows(2).position(defers) {
            arguments.drain(at..at + 2);
        }
        if self == Self::Device(Vendor::Nvidia) {
            // `-gsplit-dwarf` is for the host, and this linker refuses the option that it becomes.
            take(&mut arguments, "-plugin-opt=dwo_dir=");
        }
        if optimises(&arguments) && recursion::may_share_a_local(self, &clang, &arguments)? {
            arguments.extend(recursion::REMEDY.map(|option| self.for_llvm(option).into()));
        }
        match simulator {
            Some(runtime) => simulate::link(&clang, &arguments, &runtime),
            None => process::status(clang.tool(self.name())?.args(arguments)),
        }
    }
}

/// Takes each `option` out of `arguments`, and returns its value.
fn take(arguments: &mut Vec<OsString>, option: &str) -> Option<OsString> {
    let value = |word: &OsString| {
        Some(OsStr::from_bytes(word.as_bytes().strip_prefix(option.as_bytes())?).to_owned())
    };
    let found = arguments.iter().find_map(value);
    arguments.retain(|word| value(word).is_none());
    found
}

/// Whether a link with `arguments` optimises.
pub fn optimises(arguments: &[OsString]) -> bool {
    !arguments.iter().any(|word| word == "-plugin-opt=O0" || word == "--opt-level=O0")
}

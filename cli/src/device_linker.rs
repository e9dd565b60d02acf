//! This program, run by clang in place of the linker that optimises kernels for NVIDIA's GPUs.

use crate::bitcode::Vendor;
use crate::clang::Clang;
use crate::compile::joined;
use crate::gpus::for_device_link;
use crate::{link_passes, process, recursion, simulate};
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// The real linker's name.
pub const NAME: &str = "clang-nvlink-wrapper";
/// The folder of an installation in which this program has that name.
pub const FOLDER: &str = "libexec/linker";
/// The option that tells the stand-in the path of clang.
const CLANG: &str = "--warpstack-clang=";

/// Has `command`, which is `clang`, run the stand-in that is installed at `prefix`.
pub fn add_flags(command: &mut Command, clang: &Clang, prefix: &Path) {
    let search = format!("--device-compiler={}=-B", Vendor::Nvidia.triple());
    command.arg("-Xlinker").arg(joined(&search, prefix.join(FOLDER)));
    for_device_link(command, Vendor::Nvidia, joined(CLANG, &clang.path));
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
    !arguments.contains(&"-plugin-opt=O0".into())
}

/// Acts as the linker.
pub fn run(mut arguments: Vec<OsString>) -> Result<ExitStatus> {
    let clang = take(&mut arguments, CLANG)
        .context("only a link with warpstack's flags may run warpstack under this name")?;
    let clang = Clang::at(clang.into())?;
    let simulator = take(&mut arguments, simulate::LIBRARY_OPTION);
    // clang 21 passes on these options of the compile, each after an `-mllvm`.
    let defers =
        |pair: &[OsString]| link_passes::deferring_options().any(|option| pair[1] == *option);
    while let Some(at) = arguments.windows(2).position(defers) {
        arguments.drain(at..at + 2);
    }
    if optimises(&arguments) && recursion::may_share_a_local(&clang, &arguments)? {
        arguments.extend(recursion::REMEDY.map(Into::into));
    }
    match simulator {
        Some(runtime) => simulate::link(&clang, &arguments, &runtime),
        None => process::status(clang.tool(NAME)?.args(arguments)),
    }
}

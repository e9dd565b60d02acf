//! `warpstack cc` and `warpstack c++`: clang, with what it needs to link warpstack.

use crate::clang::{self, Clang, PREFERRED_HOST};
use crate::gpus::Gpus;
use crate::request::Request;
use crate::{cuda, heap_service, installation, old_clang, response_file, simulate};
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// Stops the linker from checking what shared libraries need.
///
/// A conda clang links against a C library of its own, older than another LLVM's host library needs.
pub const TRUST_SHARED_LIBRARIES: &str = "-Wl,--allow-shlib-undefined";

/// Which of clang's drivers runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// `clang`
    C,
    /// `clang++`
    Cxx,
}

/// `flag` with `path` straight after it.
pub fn joined(flag: &str, path: impl AsRef<OsStr>) -> OsString {
    let mut joined = OsString::from(flag);
    joined.push(path);
    joined
}

/// The flags that let a program find the host library in `folder` when it links and when it runs.
pub fn host_library_flags(folder: &Path) -> Vec<OsString> {
    // Unlike the newer tag, the old one also serves the libraries that libomptarget loads.
    let linker = ["--disable-new-dtags".as_ref(), "-rpath".as_ref(), folder.as_os_str()];
    let mut flags: Vec<OsString> =
        linker.into_iter().flat_map(|flag| ["-Xlinker".into(), flag.into()]).collect();
    flags.push(joined("-L", folder));
    flags
}

/// The folder of the host library for `clang`, which is not an old one.
pub fn host_library(clang: &Clang) -> Result<PathBuf> {
    let can_borrow = PREFERRED_HOST.contains(&clang.version);
    let borrowed = || can_borrow.then(Clang::preferred)?.ok()?.host_library();
    let setup = if can_borrow { ", or run `warpstack setup`" } else { "" };
    let named = clang::named_host_library().transpose()?;
    named.or_else(|| clang.host_library()).or_else(borrowed).with_context(|| {
        format!(
            "{} has no offload library (libomptarget) beside it; install LLVM {}'s and name its folder in {}{setup}",
            clang.path.display(),
            clang.version,
            clang::HOST_LIBRARY
        )
    })
}

/// The flags for the [`host_library`] of `clang`.
pub fn required_host_library(clang: &Clang) -> Result<Vec<OsString>> {
    let folder = host_library(clang)?;
    let mut flags = host_library_flags(&folder);
    flags.extend((clang.host_library() != Some(folder)).then(|| TRUST_SHARED_LIBRARIES.into()));
    Ok(flags)
}

/// `clang` with OpenMP on, and the header of the installation at `prefix`.
fn openmp(clang: &Clang, prefix: &Path) -> Command {
    let mut command = Command::new(&clang.path);
    command.arg("-fopenmp").arg(joined("-isystem", prefix.join("include")));
    command
}

/// What the host's link gets after the program's objects, from the installation at `prefix`.
fn host_link_flags(prefix: &Path, request: &Request, on_nvidia_gpu: bool) -> Result<Vec<OsString>> {
    // A partial link leaves these to the last one.
    if request.has_any(&["-r"]) {
        return Ok(Vec::new());
    }
    let mut flags = heap_service::link_flags(prefix, request.variant, on_nvidia_gpu)?;
    // The next library's constructor, which nothing calls.
    flags.push("-Wl,--undefined=warpstack_one_libomp".into());
    // A target region that calls the header is also compiled for the host.
    flags.extend(["-Xlinker".into(), prefix.join("lib/libwarpstack.a").into(), "-ldl".into()]);
    Ok(flags)
}

/// `clang`, which is not an old one, with every argument for `request`.
///
/// `warpstack flags`, and through it CMake and pkg-config, take their flags from here.
pub fn command(clang: &Clang, request: &Request) -> Result<Command> {
    const QUIET: [&str; 2] = ["--start-no-unused-arguments", "--end-no-unused-arguments"];
    let prefix = installation::find()?;
    let mut command = openmp(clang, &prefix);
    // The user's flags come after these, and so can override them.
    command.arg(QUIET[0]);
    let mut on_nvidia_gpu = false;
    if request.simulate {
        simulate::check_compiler(clang)?;
    } else if let Some(gpus) = Gpus::of(request)? {
        gpus.add_flags(command.arg("-foffload-lto"), clang, &prefix, request)?;
        on_nvidia_gpu = gpus.are_nvidia();
    }
    if request.links() {
        command.args(required_host_library(clang)?);
    }
    command.arg(QUIET[1]).args(&request.arguments).arg(QUIET[0]);
    if request.simulate {
        // These must not be overridden: without LTO, kernels would become the GPU's machine code.
        simulate::add_flags(&mut command, clang, &prefix, request)?;
    }
    if request.links() {
        command.args(host_link_flags(&prefix, request, on_nvidia_gpu)?);
    }
    command.arg(QUIET[1]);
    Ok(command)
}

/// Runs the chosen clang.
pub fn run(language: Language, mut request: Request) -> Result<ExitStatus> {
    let clang = Clang::chosen()?;
    if language == Language::Cxx {
        request.arguments.insert(0, "--driver-mode=g++".into());
    }
    if !request.has_input() {
        return response_file::run(Command::new(&clang.path).args(request.arguments));
    }
    if clang.is_old() && !request.simulate {
        let prefix = installation::find()?;
        let (command, libraries) = (openmp(&clang, &prefix), request.variant.libraries(&prefix));
        let last_arguments = host_link_flags(&prefix, &request, true)?;
        return old_clang::run(command, &clang, &libraries, request, last_arguments);
    }
    response_file::run(&mut command(&clang, &request)?)
}

/// The architecture to build for when the user names none.
pub fn local_architecture() -> Result<String> {
    cuda::gpu_architecture().context(
        "this machine has no NVIDIA GPU to build for; name one, as in --offload-arch=sm_90, or give --simulate",
    )
}

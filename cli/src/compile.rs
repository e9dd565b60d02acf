//! `warpstack cc` and `warpstack c++`: clang, with what it needs to link warpstack.

use crate::clang::{self, Clang, PREFERRED_HOST};
use crate::gpus::Gpus;
use crate::variant::{Heap, Variant};
use crate::{cuda, heap_service, old_clang, process, simulate};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// A conda clang links against a C library of its own, older than another LLVM's host library needs.
pub const FOREIGN_HOST_LIBRARY: &str = "-Wl,--allow-shlib-undefined";

/// Which of clang's drivers runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// `clang`
    C,
    /// `clang++`
    Cxx,
}

/// What the user asked for.
#[derive(Debug, Default, PartialEq)]
pub struct Request {
    /// The build of the runtime.
    pub variant: Variant,
    /// Whether the kernels are for the simulator.
    pub simulate: bool,
    /// The arguments that are clang's.
    pub arguments: Vec<OsString>,
}

impl Request {
    /// Takes warpstack's own flags out of `arguments`.
    pub fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut request = Self::default();
        for argument in arguments {
            match argument.to_str().and_then(|text| text.strip_prefix("--warpstack-")) {
                None if argument == simulate::FLAG => request.simulate = true,
                None => request.arguments.push(argument),
                Some("checked") => request.variant.checked = true,
                Some(flag) => {
                    let Some(heap) = flag.strip_prefix("heap=") else {
                        bail!(
                            "unknown flag {argument:?}; there are --warpstack-heap=KIND and --warpstack-checked"
                        );
                    };
                    request.variant.heap = Heap::from_str(heap, true).map_err(|_| {
                        anyhow!(
                            "--warpstack-heap is {heap:?}, but must be slab, no-reclaim or vendor"
                        )
                    })?;
                }
            }
        }
        Ok(request)
    }

    /// The value of the last argument that starts with `prefix`.
    pub fn value_of(&self, prefix: &str) -> Option<&str> {
        self.arguments.iter().rev().find_map(|argument| argument.to_str()?.strip_prefix(prefix))
    }

    /// Whether any argument is not a flag. Without one, a linker flag would make clang try to link.
    fn has_input(&self) -> bool {
        self.arguments
            .iter()
            .any(|argument| argument == "-" || !argument.as_encoded_bytes().starts_with(b"-"))
    }

    /// Whether any argument is one of `flags`.
    pub fn has_any(&self, flags: &[&str]) -> bool {
        self.arguments.iter().any(|argument| flags.iter().any(|flag| argument == flag))
    }

    /// Whether clang may go on to link a program.
    fn links(&self) -> bool {
        !self.has_any(&["-c", "-S", "-E", "-fsyntax-only", "--offload-device-only"])
    }

    /// The level at which clang optimises the device link, if it does.
    pub fn link_optimisation(&self) -> Option<u32> {
        match self.value_of("-O") {
            Some("0") => None,
            Some("" | "1" | "g") => Some(1),
            Some("3" | "4" | "fast") => Some(3),
            _ => Some(2),
        }
    }

    /// The CUDA tools that the user named, or else those that can be found.
    pub fn cuda(&self) -> Result<PathBuf> {
        self.value_of("--cuda-path=").map_or_else(cuda::find, |path| Ok(path.into()))
    }
}

/// `flag` with `path` straight after it.
pub fn joined(flag: &str, path: impl AsRef<OsStr>) -> OsString {
    let mut joined = OsString::from(flag);
    joined.push(path);
    joined
}

/// The folder that holds this program's `bin`, and the `lib` and `include` that go with it.
pub fn installation() -> Result<PathBuf> {
    let program = std::env::current_exe()?.canonicalize()?;
    let prefix = program.ancestors().nth(2).context("this program is not in a bin folder")?;
    ensure!(
        prefix.join("lib/libompdevice.a").exists(),
        "the runtime is missing from {}; build it with `cargo xtask dist`, and run target/dist/bin/warpstack",
        prefix.join("lib").display()
    );
    Ok(prefix.to_owned())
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

/// The flags for the host library of `clang`, which is not an old one.
pub fn required_host_library(clang: &Clang) -> Result<Vec<OsString>> {
    if let Some(folder) = clang.host_library().filter(|_| clang::named_host_library().is_none()) {
        return Ok(host_library_flags(&folder));
    }
    let can_borrow = PREFERRED_HOST.contains(&clang.version);
    let borrowed = || can_borrow.then(Clang::preferred)?.ok()?.host_library();
    let setup = if can_borrow { ", or run `warpstack setup`" } else { "" };
    let folder = clang::named_host_library().transpose()?.or_else(borrowed).with_context(|| {
        format!(
            "{} has no offload library (libomptarget) beside it; install LLVM {}'s and name its folder in {}{setup}",
            clang.path.display(),
            clang.version,
            clang::HOST_LIBRARY
        )
    })?;
    Ok([host_library_flags(&folder), vec![FOREIGN_HOST_LIBRARY.into()]].concat())
}

/// The option for the passes of a device link at `level`.
///
/// A region's body becomes a direct call too late for the usual passes to inline it. They also leave
/// the stores to runtime state that nothing reads, and so its shared memory.
pub fn link_passes(level: u32) -> String {
    let combine = "instcombine<no-verify-fixpoint>";
    format!(
        "passes=lto<O{level}>,cgscc(inline),function(sroa,early-cse<memssa>,{combine},jump-threading,\
         simplifycfg,gvn,loop-mssa(licm),dse,{combine},simplifycfg),globalopt,function(adce)"
    )
}

/// Runs the chosen clang.
pub fn run(language: Language, request: Request) -> Result<ExitStatus> {
    let (clang, prefix) = (Clang::chosen()?, installation()?);
    let mut command = Command::new(&clang.path);
    if language == Language::Cxx {
        command.arg("--driver-mode=g++");
    }
    if !request.has_input() {
        return process::status(command.args(request.arguments));
    }
    command.args(["-fopenmp", "-isystem"]).arg(prefix.join("include"));
    let libraries = request.variant.libraries(&prefix);
    let on_nvidia_gpu = !request.simulate && (clang.is_old() || Gpus::of(&request)?.are_nvidia());
    // A target region that calls the header is also compiled for the host. These go after its objects.
    let mut host_entries = heap_service::linker_arguments(&prefix, request.variant, on_nvidia_gpu)?;
    host_entries.push(prefix.join("lib/libwarpstack.a").into());
    let host_entries: Vec<_> =
        host_entries.into_iter().flat_map(|flag| ["-Xlinker".into(), flag]).collect();
    if request.simulate {
        return simulate::compile(command, &clang, &prefix, request, host_entries);
    }
    if clang.is_old() {
        return old_clang::run(command, &clang, &libraries, request, host_entries);
    }
    let gpus = Gpus::of(&request)?;
    // The user's flags come later, and so can override these.
    command.args(["--start-no-unused-arguments", "-foffload-lto"]);
    gpus.add_flags(&mut command, &clang, &prefix, &request)?;
    if request.links() {
        command.args(required_host_library(&clang)?);
    }
    command.arg("--end-no-unused-arguments");
    command.args(request.arguments).arg("--start-no-unused-arguments");
    process::status(command.args(host_entries).arg("--end-no-unused-arguments"))
}

/// The architecture to build for when the user names none.
pub fn local_architecture() -> Result<String> {
    cuda::gpu_architecture().context(
        "this machine has no NVIDIA GPU to build for; name one, as in --offload-arch=sm_90",
    )
}

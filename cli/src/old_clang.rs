//! Builds with clang 8 to 12, which know no recent GPU and cannot read the runtime's bitcode.
//!
//! Such a clang compiles for an old GPU, with a CUDA path in which this program stands in for `ptxas`
//! and `nvlink`. The stand-ins pass the real GPU on to the real tools, and add the runtime.

use crate::clang::{self, Clang};
use crate::compile::{TRUST_SHARED_LIBRARIES, host_library_flags, joined, local_architecture};
use crate::request::Request;
use crate::stand_in::{self, NOMINAL_ARCHITECTURE};
use crate::{process, response_file, setup};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs};

/// This clang's OpenMP optimiser takes `omp_get_level` and the like to give one value throughout a
/// function, even one into which it has inlined a nested region.
const MERGES_QUERIES: u32 = 11;

/// The folder of the host library for `clang`, an old one.
pub fn host_library(clang: &Clang) -> Result<PathBuf> {
    let installed = setup::llvm_folder(setup::OLD_HOST_LIBRARY)?;
    clang.host_library().or(clang::host_library_in(&installed)).with_context(|| {
        format!(
            "{} has no offload library (libomptarget); run `warpstack setup`",
            clang.path.display()
        )
    })
}

/// Runs `command`, an old `clang`, with the runtime in `libraries`.
pub fn run(
    mut command: Command,
    clang: &Clang,
    libraries: &Path,
    request: Request,
    last_arguments: Vec<OsString>,
) -> Result<ExitStatus> {
    let cuda = request.cuda()?.canonicalize()?;
    let architecture = request.value_of("--offload-arch=").filter(|&name| name != "native");
    let architecture = architecture.map_or_else(local_architecture, |name| Ok(name.into()))?;

    let view = tempfile::tempdir()?;
    let inside = |name: &str| view.path().join(name);
    for folder in ["bin", "lib64"] {
        fs::create_dir(inside(folder))?;
    }
    for tool in stand_in::TOOLS {
        symlink(env::current_exe()?, inside("bin").join(tool))?;
    }
    for folder in ["include", "nvvm"] {
        symlink(cuda.join(folder), inside(folder))?;
    }
    fs::write(inside("version.txt"), "CUDA Version 10.0.130\n")?;

    command.env(stand_in::CUDA, &cuda).env(stand_in::ARCHITECTURE, architecture);
    command.env(stand_in::RUNTIME, libraries.join(stand_in::RUNTIME_PTX));
    command.env(stand_in::OLD_CLANG, clang.version.to_string());
    command.arg(joined("--cuda-path=", view.path()));
    command.args(["-fopenmp-targets=nvptx64-nvidia-cuda", "-Xopenmp-target"]);
    command.args([
        &format!("-march={NOMINAL_ARCHITECTURE}"),
        "-Qunused-arguments",
        "-Wno-openmp-target",
    ]);
    if clang.version == MERGES_QUERIES {
        command.args(["-mllvm", "-openmp-opt-disable"]);
    }
    if clang.version == *clang::OLD.end() {
        // It insists on a bitcode library.
        let mut empty = Command::new(&clang.path);
        empty.args(["--target=nvptx64-nvidia-cuda", "-c", "-emit-llvm", "-xc", "/dev/null", "-o"]);
        process::output(empty.arg(inside("empty.bc")))?;
        command.arg(joined("--libomptarget-nvptx-bc-path=", inside("empty.bc")));
    }
    let host_library = host_library(clang)?;
    command.args(host_library_flags(&host_library)).arg(TRUST_SHARED_LIBRARIES);
    for headers in fs::read_dir(host_library.join("clang")).into_iter().flatten() {
        command.arg("-idirafter").arg(headers?.path().join("include"));
    }
    let replaced = |argument: &OsString| {
        ["--offload-arch=", "--cuda-path=", "-foffload-lto"]
            .iter()
            .any(|flag| argument.as_encoded_bytes().starts_with(flag.as_bytes()))
    };
    command.args(request.arguments.iter().filter(|argument| !replaced(argument)));
    response_file::run(command.args(last_arguments))
}

//! `--simulate`: kernels are compiled as for a GPU, and linked for the lane simulator.
//!
//! clang runs this program in place of its device linker. That has the real one link and optimise
//! the kernels' IR, and turns the result into an x86-64 library that libomptarget loads as a device.

mod launchers;
mod module;
mod refusal;
mod retarget;

use crate::bitcode::Vendor;
use crate::clang::{self, Clang};
use crate::compile::joined;
use crate::linker::{self, Linker};
use crate::request::Request;
use crate::variant::Heap;
use crate::{link_passes, process};
use anyhow::{Context, Result, ensure};
use module::Module;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// The flag of `cc` and `c++`.
pub const FLAG: &str = "--simulate";
/// The option that tells the device linker's stand-in the path of the variant's [`IMAGE_LIBRARY`].
pub const LIBRARY_OPTION: &str = "--simulator-library=";
/// A variant's library of the runtime and the simulator, which is linked with the kernels.
pub const IMAGE_LIBRARY: &str = "libwarpstack-sim-image.a";
/// The library that is linked with the host's code.
pub const HOST_LIBRARY: &str = "lib/libwarpstack-sim-host.a";
/// The function of libomptarget that [`HOST_LIBRARY`] wraps.
pub const LAUNCH: &str = "__tgt_target_kernel";
/// What [`IMAGE_LIBRARY`] puts before the names that the host's libraries also have.
pub const PREFIX: &str = "warpstack_simulated_";
/// Whether this system can simulate.
pub const SUPPORTED: bool = cfg!(all(target_arch = "x86_64", target_os = "linux"));

const GPU: &str = "--offload-arch=";
const DEFAULT_GPU: &str = "sm_90";
/// Without the CUDA tools, clang assumes a PTX too old for its GPUs.
const PTX: &str = "--cuda-feature=+ptx88";

/// Fails unless `clang` can build for the simulator.
pub fn check_compiler(clang: &Clang) -> Result<()> {
    ensure!(SUPPORTED, "{FLAG} works only on x86-64 Linux");
    ensure!(
        clang.version == clang::PREFERRED,
        "{FLAG} needs clang {}, not clang {}",
        clang::PREFERRED,
        clang.version
    );
    Ok(())
}

/// Fails unless the simulator can run what `request` asks for.
fn check_request(request: &Request) -> Result<()> {
    ensure!(
        request.variant.heap != Heap::Vendor,
        "{FLAG} cannot use --warpstack-heap=vendor, because NVIDIA's malloc runs only on a GPU"
    );
    let gpus = request.arguments.iter().filter_map(|flag| flag.to_str()?.strip_prefix(GPU));
    for gpu in gpus.flat_map(|gpus| gpus.split(',')) {
        ensure!(
            gpu.starts_with("sm_"),
            "{FLAG} needs an NVIDIA GPU such as sm_90, or none, not {gpu}"
        );
    }
    Ok(())
}

/// Tells `command`, which is `clang`, to build for the simulator with the installation at `prefix`.
pub fn add_flags(
    command: &mut Command,
    clang: &Clang,
    prefix: &Path,
    request: &Request,
) -> Result<()> {
    check_request(request)?;
    if [GPU, "-Xopenmp-target"].iter().all(|flag| request.value_of(flag).is_none()) {
        command.arg(joined(GPU, DEFAULT_GPU));
    }
    command.args(["-foffload-lto", "-nogpulib", PTX]);
    link_passes::defer(command);
    if !request.links() {
        return Ok(());
    }
    command.arg("-Xlinker").arg(joined("--device-compiler=", PTX));
    link_passes::add_flags(command, clang, Vendor::Nvidia, prefix, request);
    let library = request.variant.libraries(prefix).join(IMAGE_LIBRARY);
    ensure!(
        library.exists(),
        "{} is missing; build it with `{}`",
        library.display(),
        crate::installation::builder()
    );
    command.arg("-Xoffload-linker").arg(joined(LIBRARY_OPTION, library));
    command.arg(format!("-Wl,--wrap={LAUNCH}")).arg("-Xlinker").arg(prefix.join(HOST_LIBRARY));
    Ok(())
}

/// Does the device link with `arguments`, for the simulator whose library is `runtime`.
pub fn link(clang: &Clang, arguments: &[OsString], runtime: &OsStr) -> Result<ExitStatus> {
    let image = process::output_file(arguments).context("the device link has no output")?;
    arguments.iter().map(Path::new).try_for_each(refusal::check_input)?;
    let nvidia = Linker::Device(Vendor::Nvidia);
    let linked =
        process::status(clang.tool(nvidia.name())?.args(arguments).arg(nvidia.only_optimising()))?;
    if !linked.success() {
        return Ok(linked);
    }
    let printing = ["-passes=strip-dead-prototypes", "-S"];
    let ir = process::output(clang.tool("opt")?.args(printing).arg(image))?;
    let listing = ["--defined-only", "--extern-only", "--just-symbol-name"];
    let exports = process::output(clang.tool("llvm-nm")?.args(listing).arg(runtime))?;

    let module = Module::new(&ir, exports.lines().collect());
    refusal::check(&module)?;
    let work = tempfile::tempdir()?;
    let [source, object] = ["kernels.ll", "kernels.o"].map(|name| work.path().join(name));
    fs::write(&source, retarget::for_x86(&module) + &launchers::for_kernels(&module))?;
    // Only the back end runs: the optimiser knows nothing of lanes that take turns on one thread.
    let level = if linker::optimises(arguments) { "-O2" } else { "-O0" };
    let mut llc = clang.tool("llc")?;
    llc.args([level, "-relocation-model=pic", "-filetype=obj"]);
    process::output(llc.arg(source).arg("-o").arg(&object))?;
    let mut link = Command::new(&clang.path);
    // Each device has an image of its own, which must not use another's runtime or the host's.
    link.args(["-shared", "-Wl,-Bsymbolic,-z,defs"]).arg(object).arg(runtime);
    // A host thread that launched a kernel runs the image's destructors when it ends, which may be late.
    link.arg("-Wl,-z,nodelete");
    link.arg(format!("-Wl,-fini={PREFIX}remove_file"));
    process::status(link.args(["-lm", "-o"]).arg(image))
}

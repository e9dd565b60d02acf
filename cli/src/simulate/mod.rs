//! `--simulate`: kernels are compiled as for a GPU, and linked for the lane simulator.
//!
//! clang runs this program in place of its device linker. That has the real one link and optimise
//! the kernels' IR, and turns the result into an x86-64 library that libomptarget loads as a device.

mod launchers;
mod module;
mod refusal;
mod retarget;

use crate::clang::{self, Clang};
use crate::compile::joined;
use crate::process;
use crate::request::Request;
use crate::variant::Heap;
use anyhow::{Context, Result, ensure};
use module::Module;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// The flag of `cc` and `c++`.
pub const FLAG: &str = "--simulate";
/// clang's device linker, which this program stands in for.
pub const LINKER: &str = "clang-nvlink-wrapper";
/// The folder of an installation in which this program has that name.
pub const LINKER_FOLDER: &str = "libexec/simulator";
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
/// The options that tell the stand-in the paths of clang and of the variant's [`IMAGE_LIBRARY`].
const OWN_OPTIONS: [&str; 2] = ["--simulator-clang=", "--simulator-library="];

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
    if !request.links() {
        return Ok(());
    }
    for flag in [PTX.into(), joined("-B", prefix.join(LINKER_FOLDER))] {
        command.arg("-Xlinker").arg(joined("--device-compiler=", flag));
    }
    let library = request.variant.libraries(prefix).join(IMAGE_LIBRARY);
    ensure!(
        library.exists(),
        "{} is missing; build it with `{}`",
        library.display(),
        crate::installation::builder()
    );
    for (option, path) in OWN_OPTIONS.into_iter().zip([&clang.path, &library]) {
        command.arg("-Xoffload-linker").arg(joined(option, path));
    }
    command.arg(format!("-Wl,--wrap={LAUNCH}")).arg("-Xlinker").arg(prefix.join(HOST_LIBRARY));
    Ok(())
}

/// Acts as [`LINKER`].
pub fn link(mut arguments: Vec<OsString>) -> Result<ExitStatus> {
    let [clang, runtime] = OWN_OPTIONS.map(|option| {
        let value = |word: &OsString| {
            Some(OsStr::from_bytes(word.as_bytes().strip_prefix(option.as_bytes())?).to_owned())
        };
        let found = arguments.iter().find_map(value);
        arguments.retain(|word| value(word).is_none());
        found.context("only a link with warpstack's flags may run warpstack under this name")
    });
    let (clang, runtime) = (Clang::at(clang?.into())?, runtime?);
    let image = arguments.iter().skip_while(|&argument| argument != "-o").nth(1);
    let image = image.context("the device link has no output")?;
    arguments.iter().map(Path::new).try_for_each(refusal::check_input)?;
    let linked = process::status(clang.tool(LINKER)?.args(&arguments).arg("--lto-emit-llvm"))?;
    if !linked.success() {
        return Ok(linked);
    }
    let printing = ["-passes=strip-dead-prototypes", "-S"];
    let ir = process::output(clang.tool("opt")?.args(printing).arg(image))?;
    let listing = ["--defined-only", "--extern-only", "--just-symbol-name"];
    let exports = process::output(clang.tool("llvm-nm")?.args(listing).arg(&runtime))?;

    let module = Module::new(&ir, exports.lines().collect());
    refusal::check(&module)?;
    let work = tempfile::tempdir()?;
    let [source, object] = ["kernels.ll", "kernels.o"].map(|name| work.path().join(name));
    fs::write(&source, retarget::for_x86(&module) + &launchers::for_kernels(&module))?;
    // Only the back end runs: the optimiser knows nothing of lanes that take turns on one thread.
    let level = if arguments.contains(&"-plugin-opt=O0".into()) { "-O0" } else { "-O2" };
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

//! The passes of a device link.
//!
//! A region's body becomes a direct call too late for the usual passes to inline it. They also leave
//! the stores to runtime state that nothing reads, and so its shared memory.
//!
//! The option is kept in response files of the installation. It is full of a shell's special
//! characters, and so could not be printed for both `$(warpstack flags)` and a Makefile.

use crate::bitcode::Vendor;
use crate::clang::{CURRENT, Clang, PREFERRED};
use crate::compile::joined;
use crate::device_linker;
use crate::gpus::for_device_link;
use crate::request::Request;
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const FOLDER: &str = "lib/link-passes";

/// The attributes that every function has from its compile until the link's [`FIRST`] pass. Each keeps
/// LLVM from noting something that the OpenMP optimiser would make untrue.
const MARKS: [&str; 2] = [
    // That a function touches only its arguments' memory, where a global later replaces an argument.
    "nobuiltin",
    // That a call touches none of the caller's hardware stack, where an escaping local later moves.
    "returns_twice",
];
/// The pass that takes them off.
pub const FIRST: &str = "forceattrs";

/// The options of LLVM's for such a compile. Placing locals is left to the link, where recursive
/// functions can be spared, and with it the changes to a kernel's mode that depend on their places.
pub fn deferring_options() -> impl Iterator<Item = String> {
    let marks = MARKS.iter().map(|mark| format!("-force-attribute={mark}"));
    let steps = ["deglobalization", "spmdization", "state-machine-rewrite"];
    // Users spell these another way, so the device linker's stand-in can tell theirs apart.
    marks.chain(steps.map(|step| format!("--openmp-opt-disable-{step}=1")))
}

/// Whether the linker wrapper of clang `version` optimises, rather than the device linker.
fn run_in_wrapper(version: u32) -> bool {
    version == *CURRENT.start()
}

/// The response file, in the installation at `prefix`, with the option for a link at `level`.
fn file(prefix: &Path, version: u32, level: u32) -> PathBuf {
    let reader = if run_in_wrapper(version) { "wrapper" } else { "linker" };
    prefix.join(FOLDER).join(format!("{reader}-O{level}"))
}

/// Has `command`, which is a clang, compile kernels for these passes.
pub fn defer(command: &mut Command) {
    for option in deferring_options() {
        command.arg("-Xarch_device").arg(format!("-mllvm={option}"));
    }
}

/// Has `command`, which is `clang`, link with these passes, from the installation at `prefix`.
pub fn add_flags(
    command: &mut Command,
    clang: &Clang,
    vendor: Vendor,
    prefix: &Path,
    request: &Request,
) {
    let passes = joined("@", file(prefix, clang.version, request.link_optimisation()));
    let in_wrapper = run_in_wrapper(clang.version);
    let to_llvm = if in_wrapper { "--offload-opt=" } else { "--plugin-opt=" };
    let unmark = MARKS.map(|mark| format!("{to_llvm}-force-remove-attribute={mark}").into());
    for flag in unmark.into_iter().chain([passes]) {
        if in_wrapper {
            command.arg("-Xlinker").arg(flag);
        } else {
            for_device_link(command, vendor, flag);
        }
    }
    if !in_wrapper && vendor == Vendor::Nvidia && clang.has_tools(&[device_linker::NAME]) {
        device_linker::add_flags(command, clang, prefix);
    }
}

fn passes(level: u32) -> String {
    if level == 0 {
        // Otherwise the whole runtime is assembled, whatever the program calls.
        return format!("passes={FIRST},lto<O0>,globaldce");
    }
    let combine = "instcombine<no-verify-fixpoint>";
    format!(
        "passes={FIRST},lto<O{level}>,cgscc(inline),function(sroa,early-cse<memssa>,{combine},jump-threading,\
         simplifycfg,gvn,loop-mssa(licm),dse,{combine},simplifycfg),globalopt,function(adce)"
    )
}

/// Writes every response file to the installation at `prefix`.
pub fn install(prefix: &Path) -> Result<()> {
    fs::create_dir_all(prefix.join(FOLDER))?;
    for (version, option) in [(*CURRENT.start(), "--offload-opt=-"), (PREFERRED, "--lto-newpm-")] {
        for level in 0..=3 {
            fs::write(file(prefix, version, level), format!("{option}{}\n", passes(level)))?;
        }
    }
    Ok(())
}

//! The passes of a device link.
//!
//! A region's body becomes a direct call too late for the usual passes to inline it. They also leave
//! the stores to runtime state that nothing reads, and so its shared memory.
//!
//! The option is kept in response files of the installation. It is full of a shell's special
//! characters, and so could not be printed for both `$(warpstack flags)` and a Makefile.

use crate::bitcode::Vendor;
use crate::clang::Clang;
use crate::compile::joined;
use crate::linker::Linker;
use crate::recursion;
use crate::request::Request;
use anyhow::Result;
use std::fmt::Display;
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

/// The response file, in the installation at `prefix`, with `linker`'s option for a link at `level`.
fn file(prefix: &Path, linker: Linker, level: u32) -> PathBuf {
    prefix.join(FOLDER).join(format!("{}-O{level}", linker.name()))
}

fn for_device_compile(command: &mut Command, options: impl IntoIterator<Item = impl Display>) {
    for option in options {
        command.arg("-Xarch_device").arg(format!("-mllvm={option}"));
    }
}

/// Has `command`, which is a clang, compile kernels for these passes.
pub fn defer(command: &mut Command) {
    for_device_compile(command, deferring_options());
}

/// Has `command`, which is a clang, compile kernels that no link will check for recursion.
pub fn assume_recursion(command: &mut Command) {
    for_device_compile(command, recursion::REMEDY);
}

/// Has `command`, which is `clang`, link with these passes, from the installation at `prefix`.
pub fn add_flags(
    command: &mut Command,
    clang: &Clang,
    vendor: Vendor,
    prefix: &Path,
    request: &Request,
) {
    let linker = Linker::of(clang, vendor);
    for mark in MARKS {
        linker.pass(command, linker.for_llvm(&format!("-force-remove-attribute={mark}")));
    }
    linker.pass(command, joined("@", file(prefix, linker, request.link_optimisation())));
    if clang.has_tools(&[linker.name()]) {
        linker.replace(command, clang, prefix);
    }
}

fn passes(level: u32) -> String {
    if level == 0 {
        // Otherwise the whole runtime is assembled, whatever the program calls.
        return format!("{FIRST},lto<O0>,globaldce");
    }
    let combine = "instcombine<no-verify-fixpoint>";
    format!(
        "{FIRST},lto<O{level}>,cgscc(inline),function(sroa,early-cse<memssa>,{combine},jump-threading,\
         simplifycfg,gvn,loop-mssa(licm),dse,{combine},simplifycfg),globalopt,function(adce)"
    )
}

/// Writes every response file to the installation at `prefix`.
pub fn install(prefix: &Path) -> Result<()> {
    fs::create_dir_all(prefix.join(FOLDER))?;
    for linker in Linker::ALL {
        for level in 0..=3 {
            fs::write(file(prefix, linker, level), linker.running(&passes(level)) + "\n")?;
        }
    }
    Ok(())
}

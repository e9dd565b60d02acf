//! The passes of a device link.
//!
//! A region's body becomes a direct call too late for the usual passes to inline it. They also leave
//! the stores to runtime state that nothing reads, and so its shared memory.
//!
//! The option is kept in response files of the installation. It is full of a shell's special
//! characters, and so could not be printed for both `$(warpstack flags)` and a Makefile.

use crate::clang::{CURRENT, PREFERRED};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};

const FOLDER: &str = "lib/link-passes";

/// Whether the linker wrapper of clang `version` optimises, rather than the device linker.
pub fn run_in_wrapper(version: u32) -> bool {
    version == *CURRENT.start()
}

/// The response file, in the installation at `prefix`, with the option for a link at `level`.
pub fn file(prefix: &Path, version: u32, level: u32) -> PathBuf {
    let reader = if run_in_wrapper(version) { "wrapper" } else { "linker" };
    prefix.join(FOLDER).join(format!("{reader}-O{level}"))
}

fn passes(level: u32) -> String {
    if level == 0 {
        // Otherwise the whole runtime is assembled, whatever the program calls.
        return "passes=lto<O0>,globaldce".into();
    }
    let combine = "instcombine<no-verify-fixpoint>";
    format!(
        "passes=lto<O{level}>,cgscc(inline),function(sroa,early-cse<memssa>,{combine},jump-threading,\
         simplifycfg,gvn,loop-mssa(licm),dse,{combine},simplifycfg),globalopt,function(adce)"
    )
}

/// Writes every [`file()`] to the installation at `prefix`.
pub fn install(prefix: &Path) -> Result<()> {
    fs::create_dir_all(prefix.join(FOLDER))?;
    for (version, option) in [(*CURRENT.start(), "--offload-opt=-"), (PREFERRED, "--lto-newpm-")] {
        for level in 0..=3 {
            fs::write(file(prefix, version, level), format!("{option}{}\n", passes(level)))?;
        }
    }
    Ok(())
}

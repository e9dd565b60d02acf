//! Builds the libraries that grow the heap from the host.

use crate::dist::{add_c_object, write_trimmed_library};
use crate::workspace::{self, cargo};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use warpstack_cli::clang::Clang;
use warpstack_cli::heap_service::{LIBRARY, OPENMP_LIBRARY, WRAPPED};
use warpstack_cli::process::{output, run};

/// The kernel that the service runs on a heap.
pub const KERNEL: &str = "warpstack_upkeep";
/// The file name under which `upkeep_ptx.c` embeds that kernel.
pub const KERNEL_PTX: &str = "upkeep.ptx";
const ENTRIES: [&str; 2] = ["warpstack_serve", "warpstack_release"];
const WRAPPER: &str = "__wrap_";

/// The two libraries, as yet without a variant's kernel.
pub struct HeapService(PathBuf);

impl HeapService {
    /// Compiles them, and tells the installation at `dist` which functions they wrap.
    pub fn build(clang: &Clang, dist: &Path) -> Result<Self> {
        let mut build = cargo();
        build.args(["rustc", "--quiet", "--release", "--package", "warpstack-host", "--lib"]);
        run(build.args(["--crate-type", "staticlib"]))?;
        let folder = workspace::target().join("release");
        let built = folder.join("libwarpstack_host.a");
        let listing = ["--no-llvm-bc", "--defined-only", "--extern-only", "--just-symbol-name"];
        let symbols = output(clang.tool("llvm-nm")?.args(listing).arg(&built))?;
        let wrappers = symbols.lines().filter(|name| name.starts_with(WRAPPER));
        let wrapped: String =
            wrappers.clone().flat_map(|name| [&name[WRAPPER.len()..], "\n"]).collect();
        fs::write(dist.join(WRAPPED), wrapped)?;
        let openmp = ENTRIES.into_iter().chain(wrappers).collect();
        for (library, entries) in [(LIBRARY, ENTRIES.to_vec()), (OPENMP_LIBRARY, openmp)] {
            let library = folder.join(library);
            let entries: Vec<_> = entries.into_iter().map(str::to_owned).collect();
            write_trimmed_library(clang, &built, &entries, &library)?;
            // Each shared library has an image of its own, and so must use its own copy.
            let hidden =
                entries.iter().map(|name| format!("--set-symbol-visibility={name}=hidden"));
            run(clang.tool("llvm-objcopy")?.args(hidden).arg(library))?;
        }
        Ok(Self(folder))
    }

    /// Copies them to a variant's `libraries`, with the [`KERNEL_PTX`] that is in `work`.
    pub fn install(&self, clang: &Clang, work: &Path, libraries: &Path) -> Result<()> {
        let mut copies = Vec::new();
        for library in [LIBRARY, OPENMP_LIBRARY] {
            let copy = libraries.join(library);
            fs::copy(self.0.join(library), &copy)?;
            copies.push(copy);
        }
        add_c_object(clang, "upkeep_ptx.c", work, &copies)
    }
}

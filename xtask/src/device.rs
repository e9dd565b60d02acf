//! Compiles the runtime for the GPU, and turns it into the libraries that users link.

use crate::heap_service::{self, HeapService};
use crate::rust::Rust;
use crate::toolchain::Toolchain;
use crate::workspace;
use anyhow::{Context, Result};
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpstack_cli::bitcode::{ARCHIVE, FAT_ARCHIVE, FAT_ARCHIVE_READERS, Vendor};
use warpstack_cli::compile::joined;
use warpstack_cli::process::{output, run};
use warpstack_cli::stand_in::{REGISTER_LIMIT, RUNTIME_PTX};
use warpstack_cli::variant::Variant;

/// The LLVM programs that this uses.
pub const TOOLS: [&str; 6] = ["llvm-objcopy", "llvm-link", "opt", "llc", "llvm-ar", "llvm-nm"];
/// The oldest GPU and PTX that have all the instructions that the runtime uses.
const OLDEST_GPU: [&str; 2] = ["-mcpu=sm_70", "-mattr=+ptx63"];

/// `cargo SUBCOMMAND` for the runtime on an NVIDIA GPU, with the current toolchain.
pub fn cargo_for_gpu(subcommand: &str) -> Command {
    Rust::Current.cargo_for(Vendor::Nvidia, subcommand)
}

/// Compiles `package`, which is Rust GPU code, to bitcode that a program can link.
pub fn library_bitcode(package: &str) -> Result<PathBuf> {
    let bitcode = workspace::target().join("device").join(package).with_extension("bc");
    run(cargo_for_gpu("rustc")
        .args(["--package", package, "--", "-Ccodegen-units=1"])
        .arg(joined("--emit=llvm-bc=", &bitcode)))?;
    Ok(bitcode)
}

/// One variant's build.
pub struct Build<'a> {
    tools: &'a Toolchain,
    work: PathBuf,
    /// The whole runtime, not yet optimised.
    linked: PathBuf,
}

impl<'a> Build<'a> {
    /// Compiles `variant`.
    pub fn new(tools: &'a Toolchain, variant: Variant) -> Result<Self> {
        let work = tools.work(|work| variant.libraries(work))?;
        let mut rustc = tools.cargo("rustc");
        rustc.args(["--lib", "--features", &variant.features().join(","), "--"]);
        // No LLVM pass may see the IR yet. Jump threading copies blocks, and would copy a warp's
        // vote into both arms of a branch.
        rustc.args(["-Cno-prepopulate-passes", "-Zmir-enable-passes=-JumpThreading"]);
        let handwritten: &[_] = match tools.vendor {
            Vendor::Nvidia => {
                &["src/gpu/variables.ll", "src/gpu/nvptx/global.ll", "src/gpu/nvptx/printf.ll"]
            }
            Vendor::Amd => &["src/gpu/variables.ll", "src/gpu/amdgpu/primitives.ll"],
        };
        Ok(Self { tools, linked: tools.compile(rustc, handwritten, &work)?, work })
    }

    /// The optimised runtime for `archive`, exporting the symbols for which `exported` holds.
    fn bitcode(&self, archive: &Path, exported: impl Fn(&str) -> bool) -> Result<PathBuf> {
        let name = archive.file_stem().context("an archive has a name")?;
        let bitcode = self.work.join(name).with_extension("bc");
        // The second round passes the heap's address, which the first finds, into the slow paths.
        let ir = self.tools.optimise(&self.linked, "default<O2>,default<O2>", exported)?;
        self.tools.assemble(&ir, &bitcode)?;
        Ok(bitcode)
    }

    fn write_ptx(&self, bitcode: &Path, ptx: &Path) -> Result<()> {
        let mut llc = self.tools.clang.tool("llc")?;
        output(llc.args(OLDEST_GPU).arg(bitcode).arg("-o").arg(ptx)).map(drop)
    }

    /// Writes the OpenMP runtime with `math` to `folder`, and returns the runtime's bitcode.
    pub fn write_openmp_libraries(&self, folder: &Path, math: &Path) -> Result<PathBuf> {
        let Toolchain { clang, vendor, .. } = self.tools;
        let internal = Regex::new(
            r"^(_R|team_memory_|device_environment_memory|amdgpu_|nvptx_|warpstack_(heap_region|upkeep))",
        )?;
        let runtime = self.bitcode(ARCHIVE.as_ref(), |name| !internal.is_match(name))?;
        // A link takes only the members that it needs.
        self.tools.archive(&[&runtime, math], &folder.join(ARCHIVE))?;
        if FAT_ARCHIVE_READERS.contains(&clang.version) {
            let members = [self.in_host_object(&runtime)?, self.in_host_object(math)?];
            self.tools.archive(&[&members[0], &members[1]], &folder.join(FAT_ARCHIVE))?;
        }
        // clang copies this library into every translation unit, where state would not be shared.
        self.tools.write_empty_module(&folder.join(vendor.per_unit_library()))?;
        Ok(runtime)
    }

    /// An otherwise empty object for the host that carries `bitcode`, for any GPU.
    fn in_host_object(&self, bitcode: &Path) -> Result<PathBuf> {
        let name = Path::new(bitcode.file_name().context("bitcode has a name")?);
        let [copy, package, object] =
            ["carried.bc", "package", "o"].map(|to| name.with_extension(to));
        // The packager's option cannot hold a path with a comma.
        fs::copy(bitcode, self.work.join(&copy))?;
        let (file, triple) = (copy.display(), self.tools.vendor.triple());
        let mut packager = self.tools.clang.tool("clang-offload-packager")?;
        packager.arg(format!("--image=file={file},triple={triple},arch=generic,kind=openmp"));
        output(packager.current_dir(&self.work).arg("-o").arg(&package))?;
        let mut clang = Command::new(&self.tools.clang.path);
        clang.args(["-c", "-xc", "/dev/null", "-Xclang"]);
        clang.arg(joined("-fembed-offload-object=", package));
        output(clang.current_dir(&self.work).arg("-o").arg(&object))?;
        Ok(self.work.join(object))
    }

    /// Writes the OpenMP `runtime` as PTX, for the compilers that cannot read its bitcode.
    pub fn write_old_clang_library(&self, libraries: &Path, runtime: &Path) -> Result<()> {
        self.write_ptx(runtime, &libraries.join(RUNTIME_PTX))
    }

    /// Writes the host's libraries of `service`, with the kernel that it runs on this variant's heap.
    pub fn write_heap_service(&self, libraries: &Path, service: &HeapService) -> Result<()> {
        let ptx = self.work.join(heap_service::KERNEL_PTX);
        self.write_ptx(&self.bitcode(&ptx, |name| name == heap_service::KERNEL)?, &ptx)?;
        service.install(&self.tools.clang, &self.work, libraries)
    }

    /// Writes the libraries behind `warpstack.h` for clang and nvcc. They leave `malloc` alone.
    pub fn write_header_libraries(&self, libraries: &Path, cuda: &Path) -> Result<()> {
        let entries = crate::dist::header_entries()?;
        let [ptx, fatbin, object] =
            ["ptx", "fatbin", "o"].map(|kind| self.work.join("header").with_extension(kind));
        let archive = libraries.join("libwarpstack-nvptx.a");
        let bitcode = self.bitcode(&archive, |name| entries.iter().any(|entry| entry == name))?;
        self.tools.archive(&[&bitcode], &archive)?;
        self.write_ptx(&bitcode, &ptx)?;
        let mut fatbinary = Command::new(cuda.join("bin/fatbinary"));
        fatbinary.current_dir(&self.work).args(["-64", "--device-c"]);
        fatbinary.arg(format!("--cmdline=--compile-only --maxrregcount={REGISTER_LIMIT}"));
        output(
            fatbinary
                .arg("--image3=kind=ptx,sm=75,file=header.ptx")
                .arg(joined("--create=", fatbin)),
        )?;
        let mut clang = Command::new(&self.tools.clang.path);
        clang.args(["-std=c23", "-fPIC", "-c"]).arg(joined("--embed-dir=", &self.work));
        output(
            clang.arg(workspace::root().join("xtask/src/nvcc_module.c")).arg("-o").arg(&object),
        )?;
        self.tools.archive(&[&object], &libraries.join("libwarpstack-cuda.a"))
    }
}

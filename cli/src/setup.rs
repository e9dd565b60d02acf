//! Installs missing tools in the user's data folder. It needs no root and changes nothing else.

use crate::clang::{self, Clang, PREFERRED};
use crate::{cuda, library_search, process, progress};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The oldest LLVM whose host library Debian has. It still launches the kernels of clang 8 to 12.
pub const OLD_HOST_LIBRARY: u32 = 13;

/// Where Debian keeps GCC's own files, by triple and version.
const GCC: &str = "usr/lib/gcc";
const TRIPLE: &str = "x86_64-linux-gnu";

/// Where set-up puts everything.
pub fn tools_folder() -> Result<PathBuf> {
    Ok(dirs::data_dir()
        .context("cannot find a folder for warpstack's tools: set HOME")?
        .join("warpstack"))
}

/// Where set-up puts the CUDA tools.
pub fn cuda_folder() -> Result<PathBuf> {
    Ok(tools_folder()?.join("cuda"))
}

fn debian_root(name: &str) -> Result<PathBuf> {
    Ok(tools_folder()?.join(name))
}

/// The folder with the `bin` and `lib` of what set-up installed of LLVM `version`.
pub fn llvm_folder(version: u32) -> Result<PathBuf> {
    Ok(debian_root(&format!("llvm-{version}"))?.join(format!("usr/lib/llvm-{version}")))
}

/// Where a clang of `version` from conda-forge is put.
pub fn conda_clang_folder(version: u32) -> Result<PathBuf> {
    Ok(tools_folder()?.join(format!("clang-{version}")))
}

/// Runs `work`, which installs `what` in `folder`, and says so.
fn installing<T>(what: &str, folder: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    progress::step(format!("warpstack: installing {what} in {}", folder.display()), work)
}

/// Moves `whole` to `folder`, so that an interrupted set-up leaves nothing half done there.
pub fn replace_folder(folder: &Path, whole: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::rename(whole, folder)?)
}

/// Unpacks Debian `packages`, and those that they need and the system lacks, under a root of their own.
pub fn unpack_debian(name: &str, packages: &[String]) -> Result<PathBuf> {
    let root = debian_root(name)?;
    which::which("apt-get").context("this system has no apt-get")?;
    installing(&packages.join(", "), &root, || download_and_unpack(packages, &root))?;
    Ok(root)
}

fn download_and_unpack(packages: &[String], root: &Path) -> Result<()> {
    fs::create_dir_all(tools_folder()?)?;
    let work = tempfile::tempdir_in(tools_folder()?)?;
    let [lists, archives, tree] =
        ["lists", "archives", "tree"].map(|folder| work.path().join(folder));
    for folder in [&lists, &archives] {
        fs::create_dir_all(folder.join("partial"))?;
    }
    let apt = || {
        let mut apt = Command::new("apt-get");
        apt.args(["-qq", "-o", "Debug::NoLocking=1", "-o", "APT::Sandbox::User="]);
        for (setting, folder) in [("State::Lists", &*lists), ("Cache", work.path())] {
            apt.arg("-o").arg(format!("Dir::{setting}={}", folder.display()));
        }
        apt
    };
    process::output(apt().arg("update"))?;
    process::output(
        apt()
            .args(["install", "--download-only", "--reinstall", "--no-install-recommends"])
            .args(packages),
    )?;
    for package in fs::read_dir(&archives)? {
        let package = package?.path();
        if package.extension().is_some_and(|extension| extension == "deb") {
            process::output(Command::new("dpkg-deb").arg("-x").arg(package).arg(&tree))?;
        }
    }
    // A C++ compiler or library works only in one folder with the system's C compiler.
    for version in fs::read_dir(tree.join(GCC).join(TRIPLE)).into_iter().flatten() {
        let folder = version?.path();
        library_search::link_missing(&Path::new("/").join(folder.strip_prefix(&tree)?), &folder)?;
    }
    replace_folder(root, &tree)
}

/// Installs Debian's `packages` of LLVM `version`, in whose names `#` stands for that version.
pub fn install_llvm(version: u32, packages: &[&str]) -> Result<PathBuf> {
    let packages: Vec<_> =
        packages.iter().map(|name| name.replace('#', &version.to_string())).collect();
    let root = unpack_debian(&format!("llvm-{version}"), &packages).with_context(|| {
        format!("cannot install {}; install them yourself", packages.join(", "))
    })?;
    let folder = llvm_folder(version)?;
    library_search::extend(&folder, &library_folders(&root))?;
    if version == PREFERRED {
        // A link against a library that uses the host library must find what that one needs.
        for driver in ["clang", "clang++"] {
            let settings = folder.join("bin").join(driver).with_extension("cfg");
            fs::write(settings, "$-Wl,-rpath-link,<CFGDIR>/../lib\n")?;
        }
    }
    // On a system without a C++ library, one came with clang. It looks here before it looks there.
    if root.join("usr/include/c++").exists() {
        symlink(root.join(GCC), folder.join("lib/gcc"))?;
    }
    Ok(folder)
}

/// The C++ compiler for nvcc to run, installed first if the system has none.
pub fn ensure_gxx() -> Result<PathBuf> {
    const NAME: &str = "g++";
    let unpacked = debian_root(NAME)?.join("usr/bin").join(NAME);
    if which::which(NAME).is_err() && !unpacked.exists() {
        unpack_debian(NAME, &[NAME.into()]).context("cannot install g++; install it yourself")?;
    }
    Ok(which::which(NAME).unwrap_or(unpacked))
}

/// The preferred clang, installed first if there is none with the LLVM programs in `tools`.
pub fn ensure_clang(tools: &[&str]) -> Result<Clang> {
    ensure_offloading_clang(PREFERRED, tools)
}

/// A clang of `version` with its host library and `tools`, installed first from Debian if there is none.
pub fn ensure_offloading_clang(version: u32, tools: &[&str]) -> Result<Clang> {
    let complete = |clang: &Clang| clang.host_library().is_some() && clang.has_tools(tools);
    if let Some(clang) = Clang::installed(version).find(complete) {
        return Ok(clang);
    }
    let compiler = [
        "clang-#",
        "clang-tools-#",
        "libclang-common-#-dev",
        "libclang-cpp#",
        "lld-#",
        "llvm-#",
        "llvm-#-linker-tools",
        "libllvm#",
        "libomp-#-dev",
    ];
    let host_library: &[_] =
        if version <= 19 { &["libomp5-#"] } else { &["liboffload-#", "liboffload-#-dev"] };
    Clang::at(install_llvm(version, &[&compiler, host_library].concat())?.join("bin/clang"))
}

/// Installs a host library for `clang`, one of the old versions, unless it has one.
pub fn ensure_old_host_library(clang: &Clang) -> Result<()> {
    if clang.host_library().or(clang::host_library_in(&llvm_folder(OLD_HOST_LIBRARY)?)).is_none() {
        install_llvm(OLD_HOST_LIBRARY, &["libomp-#-dev", "libomp5-#"])?;
    }
    Ok(())
}

/// Installs conda-forge's `packages` in `folder`. Returns false if the system has no conda program.
pub fn install_conda(folder: &Path, packages: &[&str]) -> Result<bool> {
    let Some(conda) =
        ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok())
    else {
        return Ok(false);
    };
    let options = [
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
    ];
    installing(&packages.join(", "), folder, || {
        process::output(Command::new(conda).args(options).arg(folder).args(packages))
    })?;
    Ok(true)
}

/// The CUDA tools, installed first if there are none.
pub fn ensure_cuda() -> Result<PathBuf> {
    cuda::find().or_else(|_| {
        install_cuda(&cuda_folder()?)
            .context("cannot install the CUDA tools; install the CUDA toolkit, 12 or later")?;
        cuda::find()
    })
}

fn install_cuda(folder: &Path) -> Result<()> {
    if folder.symlink_metadata().is_ok() {
        fs::remove_dir_all(folder)?;
    }
    // conda-forge comes first because it has CUDA 12, which serves more GPUs and drivers.
    let packages = ["cuda-version=12.9", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cuobjdump"];
    if install_conda(folder, &packages)? {
        let target = folder.join("targets/x86_64-linux");
        fs::create_dir_all(folder.join("include"))?;
        for header in fs::read_dir(target.join("include"))? {
            let header = header?;
            symlink(header.path(), folder.join("include").join(header.file_name()))?;
        }
        return Ok(symlink(target.join("lib"), folder.join("lib64"))?);
    }
    let wheels =
        ["nvcc", "crt", "runtime", "cccl"].map(|part| format!("nvidia-cuda-{part}==13.0.*"));
    let site = tools_folder()?.join("cuda-wheels");
    let mut pip = pip()?;
    pip.args(["install", "--quiet", "--upgrade", "--target"]).arg(&site);
    pip.args(wheels).args(["nvidia-nvvm==13.0.*", "nvidia-cuda-nvdisasm==13.*"]);
    installing("NVIDIA's CUDA 13 compiler wheels", &site, || process::output(&mut pip))?;
    let toolkit = site.join("nvidia/cu13");
    symlink("lib", toolkit.join("lib64"))?;
    Ok(symlink(toolkit, folder)?)
}

/// The system's pip, or else Debian's, unpacked.
fn pip() -> Result<Command> {
    let run_with = |python: &Path| {
        let mut pip = Command::new(python);
        pip.args(["-m", "pip"]);
        pip
    };
    if process::output(run_with("python3".as_ref()).arg("--version")).is_ok() {
        return Ok(run_with("python3".as_ref()));
    }
    let root = unpack_debian("pip", &["python3-pip".into()])?;
    let mut pip = run_with(&which::which("python3").unwrap_or(root.join("usr/bin/python3")));
    pip.env("PYTHONPATH", root.join("usr/lib/python3/dist-packages"));
    pip.env("LD_LIBRARY_PATH", library_path(&root)?);
    Ok(pip)
}

/// The `LD_LIBRARY_PATH` for the programs that [`unpack_debian`] put under `root`.
pub fn library_path(root: &Path) -> Result<OsString> {
    Ok(std::env::join_paths(library_folders(root))?)
}

fn library_folders(root: &Path) -> [PathBuf; 2] {
    ["usr/lib", "lib"].map(|folder| root.join(folder).join(TRIPLE))
}

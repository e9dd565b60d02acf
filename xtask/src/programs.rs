//! Compiles test and benchmark programs with `target/dist`, as a user would.

use crate::plan::{Purpose, Run};
use crate::workspace::{self, dist};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpstack_cli::clang::{self, Clang};
use warpstack_cli::compile::{TRUST_SHARED_LIBRARIES, joined};
use warpstack_cli::variant::Variant;
use warpstack_cli::{cuda, process, progress, setup, stand_in};

/// The files of `folder`, in the checkout, that are C or C++ programs.
pub fn sources_in(folder: &str) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(workspace::root().join(folder))? {
        sources.push(entry?.path());
    }
    sources.retain(|path| path.extension().is_some_and(|kind| kind == "c" || kind == "cpp"));
    sources.sort();
    Ok(sources)
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A clang of `version`, installed from conda-forge's `packages` if there is none. `None` if it cannot be.
fn conda_clang(version: u32, packages: &[&str]) -> Result<Option<Clang>> {
    let packages: Vec<_> = packages.iter().map(|name| format!("{name}={version}")).collect();
    let packages: Vec<_> = packages.iter().map(String::as_str).collect();
    let installed = || Clang::installed(version).next();
    if installed().is_none()
        && !setup::install_conda(&setup::conda_clang_folder(version)?, &packages)?
    {
        eprintln!(
            "skipping clang {version}: it is not installed, and there is no conda program to install it with"
        );
    }
    Ok(installed())
}

/// One of the old clangs. `None` if it is not installed and cannot be.
pub fn old_clang(version: u32) -> Result<Option<Clang>> {
    // conda-forge has no tools for clang 11, and clang 12's serve.
    let borrows = version == 11;
    let packages = ["clang", "clangxx", "clang-tools"];
    let clang = conda_clang(version, &packages[..packages.len() - usize::from(borrows)])?;
    let programs = |version| setup::conda_clang_folder(version).map(|folder| folder.join("bin"));
    if borrows && programs(version)?.exists() && old_clang(12)?.is_some() {
        for tool in ["clang-offload-wrapper", "clang-offload-bundler"] {
            let link = programs(version)?.join(tool);
            if link.symlink_metadata().is_err() {
                std::os::unix::fs::symlink(programs(12)?.join(tool), link)?;
            }
        }
    }
    clang.iter().try_for_each(setup::ensure_old_host_library)?;
    Ok(clang)
}

/// One of the current clangs. `None` if it is not installed and cannot be.
pub fn current_clang(version: u32) -> Result<Option<Clang>> {
    match version {
        // Debian has these two, with their host libraries.
        19 | clang::PREFERRED => setup::ensure_offloading_clang(version, &[]).map(Some),
        20 | 21 => conda_clang(version, &["clang", "clangxx", "clang-tools"]),
        _ => conda_clang(version, &["clang", "clangxx"]),
    }
}

/// Programs to build into one folder, and the runs to make of them.
pub struct Programs {
    pub folder: PathBuf,
    pub architecture: String,
    /// Whether OpenMP programs are built for the simulator.
    simulated: bool,
    /// Each program's commands, to be run in order.
    builds: Vec<(String, Vec<Command>)>,
    runs: Vec<Run>,
}

impl Programs {
    /// They are built for `architecture`, or else this machine's GPU, or else the H100.
    pub fn new(folder: PathBuf, architecture: Option<String>) -> Result<Self> {
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let architecture = architecture.or_else(cuda::gpu_architecture).unwrap_or("sm_90".into());
        Ok(Self {
            folder: folder.canonicalize()?,
            architecture,
            simulated: false,
            builds: Vec::new(),
            runs: Vec::new(),
        })
    }

    /// OpenMP programs that run on the simulator.
    pub fn simulated(folder: PathBuf) -> Result<Self> {
        Ok(Self { simulated: true, ..Self::new(folder, Some("sm_90".into()))? })
    }

    /// `warpstack cc` or `c++` on `source`, which is relative to the checkout.
    pub fn openmp(
        &self,
        source: impl AsRef<Path>,
        flags: &[&str],
        clang: Option<&Clang>,
    ) -> Command {
        let is_cxx = source.as_ref().extension().is_some_and(|kind| kind == "cpp");
        let mut command = Command::new(dist().join("bin/warpstack"));
        command
            .arg(if is_cxx { "c++" } else { "cc" })
            .arg(format!("--offload-arch={}", self.architecture));
        if self.simulated {
            // Checking what libomptarget needs of libLLVM takes a third of such a build.
            command.args([warpstack_cli::simulate::FLAG, TRUST_SHARED_LIBRARIES]);
        }
        command.args(flags).arg(workspace::root().join(source));
        match clang {
            Some(clang) => command.env(clang::CHOICE, &clang.path),
            None => command.env_remove(clang::CHOICE),
        };
        command
    }

    /// nvcc on `source`, linking `variant` if there is one.
    pub fn nvcc(&self, source: &str, variant: Option<Variant>) -> Result<Command> {
        let cuda = cuda::find()?;
        let mut command = Command::new(cuda.join("bin/nvcc"));
        command.arg("-ccbin").arg(setup::ensure_gxx()?);
        command
            .args(["-O2", "-std=c++17", "--extended-lambda", "-x", "cu"])
            .arg(format!("-arch={}", self.architecture));
        command.arg(joined("-L", cuda.join("lib64"))).arg(workspace::root().join(source));
        if let Some(variant) = variant {
            command
                .arg(joined("-I", dist().join("include")))
                .arg(joined("-L", variant.libraries(&dist())));
            command.args(["-rdc=true", "-lwarpstack-cuda", "-lwarpstack-host"]);
        }
        Ok(command)
    }

    /// clang on `source` as CUDA, linking `variant`.
    pub fn clang_cuda(&self, source: &str, variant: Variant) -> Result<Command> {
        let cuda = cuda::find()?;
        // clang includes this header of cuRAND, which a minimal toolkit lacks and these programs do not use.
        let stand_ins = workspace::target().join("cuda-stand-ins");
        fs::create_dir_all(&stand_ins)?;
        fs::write(stand_ins.join("curand_mtgp32_kernel.h"), "")?;
        let mut command = Command::new(Clang::preferred()?.path);
        command.args([
            "--driver-mode=g++",
            "-O2",
            "--offload-new-driver",
            "-fgpu-rdc",
            "-foffload-lto",
            "-Wno-unknown-cuda-version",
        ]);
        command
            .arg(format!("--offload-arch={}", self.architecture))
            .arg(joined("--cuda-path=", &cuda));
        command.arg("-Xoffload-linker").arg(joined("--cuda-path=", dist().join(stand_in::FOLDER)));
        command.arg(joined("-I", dist().join("include"))).arg("-idirafter").arg(stand_ins);
        command.args(["-x", "cuda"]).arg(workspace::root().join(source));
        command
            .arg("-Xoffload-linker")
            .arg(variant.libraries(&dist()).join("libwarpstack-nvptx.a"));
        command.arg(joined("-L", variant.libraries(&dist()))).arg("-lwarpstack-host");
        command.arg(joined("-L", cuda.join("lib64"))).arg("-lcudart_static");
        Ok(command)
    }

    /// Adds a program, which the last of `commands` links.
    pub fn add(&mut self, name: &str, commands: impl IntoIterator<Item = Command>) {
        let mut commands: Vec<_> = commands.into_iter().collect();
        commands.last_mut().expect("a program has a command").arg("-o").arg(self.folder.join(name));
        self.builds.push((name.into(), commands));
    }

    /// Adds a run of a program that was added.
    pub fn plan(&mut self, run: Run) {
        self.runs.push(run);
    }

    /// Adds a program and one run of it.
    pub fn add_run(&mut self, name: &str, command: Command, purpose: Purpose) {
        self.add(name, [command]);
        self.plan(Run::new(name, purpose));
    }

    /// Builds the programs whose names contain one of `filters`, and returns their runs.
    pub fn build(mut self, filters: &[String]) -> Result<Vec<Run>> {
        let wanted =
            |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
        self.builds.retain(|(name, _)| wanted(name));
        self.runs.retain(|run| wanted(&run.program));
        let what = format!(
            "building {} programs for {} in {}",
            self.builds.len(),
            if self.simulated { "the simulator" } else { &self.architecture },
            self.folder.display()
        );
        let progress = progress::counter(what, self.builds.len());
        let builds: Vec<_> =
            self.builds.into_iter().map(|(_, commands)| std::sync::Mutex::new(commands)).collect();
        crate::parallel::map(&builds, |commands| {
            commands
                .lock()
                .expect("each build is locked once")
                .iter_mut()
                .try_for_each(|command| process::output(command).map(drop))
                .inspect(|()| progress.inc(1))
        })?;
        Ok(self.runs)
    }
}

//! Builds, tests and benchmarks warpstack. Each task first installs the tools that it lacks.

mod bench;
mod chart;
mod checks;
mod compiler_tests;
mod construct_bench;
mod contexts;
mod device;
mod device_tests;
mod dist;
mod heap_service;
mod interface_bench;
mod ir;
mod packages;
mod parallel;
mod plan;
mod programs;
mod report;
mod rust;
mod simulated_tests;
mod simulator;
mod toolchain;
mod workspace;

use anyhow::{Result, ensure};
use clap::{Args, Parser};
use programs::Programs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use warpstack_cli::installation::{Contents, current_clang};
use warpstack_cli::variant::Variant;
use warpstack_cli::{cuda, process};

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Writes the command, the libraries and the header to target/dist, and an archive of them
    Dist {
        #[command(flatten)]
        contents: Contents,
        /// Takes this program as the command, and writes no archive. `warpstack setup` gives it.
        #[arg(long, hide = true)]
        command: Option<PathBuf>,
    },
    /// Builds an OpenMP example and runs it on the GPU, or on the simulator if there is none
    Demo,
    /// Runs the lints and all tests; those that need a GPU are only linked if there is none
    Test {
        #[command(flatten)]
        target: Target,
        /// The old compilers to test, from 8 to 12
        #[arg(long, value_delimiter = ',', default_value = "12")]
        old_clangs: Vec<u32>,
        /// Further compilers to test, from 19 to 23
        #[arg(long, value_delimiter = ',', value_parser = current_clang())]
        clangs: Vec<u32>,
        /// Also links every program for other NVIDIA and AMD GPUs, and math without libdevice
        #[arg(long)]
        all_links: bool,
    },
    /// Times warpstack beside LLVM's runtime and other allocators, and writes tables and charts
    Bench {
        #[command(flatten)]
        target: Target,
        /// Also times the allocator that this header adapts; see benches/cuda/heap.cu
        #[arg(long, value_name = "HEADER")]
        adapter: Vec<PathBuf>,
    },
}

#[derive(Args)]
struct Target {
    /// Only builds the GPU programs, into this folder, to be run on another host
    #[arg(long, value_name = "FOLDER")]
    pack: Option<PathBuf>,
    /// The GPU to build for [default: this machine's, or else sm_90]
    #[arg(long)]
    arch: Option<String>,
    /// Only the GPU programs whose names contain one of these
    filters: Vec<String>,
}

impl Target {
    /// Whether the programs are run, here or on another host.
    fn will_run(&self) -> bool {
        self.pack.is_some() || cuda::gpu_architecture().is_some()
    }

    /// Builds what `add` adds, then packs it, or runs it if there is a GPU.
    fn build_and_run(
        self,
        name: &str,
        add: impl FnOnce(&mut Programs) -> Result<()>,
    ) -> Result<()> {
        let mut programs =
            Programs::new(self.pack.clone().unwrap_or(workspace::target().join(name)), self.arch)?;
        add(&mut programs)?;
        let folder = programs.folder.clone();
        let runs = programs.build(&self.filters)?;
        if self.pack.is_some() {
            plan::pack(&folder, runs)
        } else if cuda::gpu_architecture().is_some() {
            plan::execute(&folder, runs, &[])
        } else {
            println!(
                "no GPU: the programs for {} device tests were linked, and not run",
                runs.len()
            );
            Ok(())
        }
    }
}

fn demo() -> Result<()> {
    dist::build(&[Variant::default()])?;
    let folder = workspace::target().join("demo");
    let mut programs = match cuda::gpu_architecture() {
        Some(_) => Programs::new(folder, None)?,
        None => Programs::simulated(folder)?,
    };
    let example = programs.folder.join("escaping_local");
    programs.add("escaping_local", [programs.openmp("examples/escaping_local.c", &["-O2"], None)]);
    programs.build(&[])?;
    process::run(Command::new(example).env("OMP_TARGET_OFFLOAD", "MANDATORY"))
}

fn run() -> Result<()> {
    let mut arguments = std::env::args();
    if arguments.next().is_some_and(|program| Path::new(&program).ends_with(plan::RUNNER)) {
        return plan::execute_pack(&arguments.collect::<Vec<_>>());
    }
    let every_variant: Vec<_> = Variant::all().collect();
    match Task::parse() {
        Task::Dist { contents: Contents { clang, amd, default_only }, command } => {
            let variants = if default_only { &[Variant::default()] } else { &every_variant[..] };
            dist::build_around(command.as_deref(), variants)?;
            clang.into_iter().try_for_each(|version| dist::add_for_clang(version, variants))?;
            if amd {
                dist::add_for_amd(variants)?;
            }
            if command.is_none() { dist::write_archive() } else { Ok(()) }
        }
        Task::Demo => demo(),
        Task::Test { target, old_clangs, clangs, all_links } => {
            let build = || -> Result<()> {
                dist::build(&every_variant)?;
                if target.pack.is_none() || all_links {
                    dist::add_for_amd(&[Variant::default()])?;
                }
                Ok(())
            };
            if target.pack.is_none() && target.filters.is_empty() {
                checks::run_around(|| build().and_then(|()| dist::write_archive()))?;
            } else {
                build()?;
            }
            if target.pack.is_none() {
                simulated_tests::run(&target.filters)?;
            }
            if all_links {
                compiler_tests::link_for_other_gpus(&target.filters)?;
            }
            let thorough = all_links || target.will_run();
            target.build_and_run("device-tests", |programs| {
                device_tests::add(programs, &old_clangs, thorough)?;
                compiler_tests::add_math(programs, all_links);
                compiler_tests::add_clangs(programs, &clangs)
            })
        }
        Task::Bench { target, adapter } => {
            ensure!(
                target.will_run(),
                "this machine has no GPU; use --pack FOLDER to run the benchmark on another host"
            );
            dist::build(&every_variant)?;
            target.build_and_run("bench", |programs| bench::add(programs, &adapter))
        }
    }
}

fn main() -> ExitCode {
    run().map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

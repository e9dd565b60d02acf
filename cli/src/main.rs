//! The `warpstack` command.

use anyhow::Result;
use clap::{Args, Parser, ValueEnum};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use warpstack_cli::clang::{self, Clang};
use warpstack_cli::compile::{self, Language};
use warpstack_cli::installation::{self, Contents};
use warpstack_cli::linker::Linker;
use warpstack_cli::request::Request;
use warpstack_cli::{doctor, flags, process, setup, stand_in};

const GUIDE: &str = "\
Getting started:
  warpstack setup
  warpstack doctor
  warpstack cc -O2 app.c -o app                       For this machine's GPU
  warpstack cc -O2 --offload-arch=sm_90 app.c -o app  For another GPU
  warpstack cc -O2 --simulate app.c -o app            With no GPU

In an existing build, one of:
  make CC=\"warpstack cc\" CXX=\"warpstack c++\"
  find_package(warpstack) in CMake, with the target warpstack::warpstack
  warpstack flags, in a Makefile that runs clang
  warpstack pkg-config FOLDER, then pkg-config --cflags --libs warpstack

Flags of cc, c++, flags and pkg-config (all others go to clang):
  --simulate             Run the kernels on a simulated GPU, on this machine's cores
  --warpstack-heap=KIND  slab (the default), no-reclaim or vendor
  --warpstack-checked    Check for overruns and bad pops, at a cost in speed

Environment:
  WARPSTACK_CLANG         The compiler to run: clang 19 to 23, or 8 to 12
  WARPSTACK_HOST_LIBRARY  The folder of libomptarget, if it is not beside the compiler
  CUDA_HOME               The folder of the CUDA tools";

const FLAGS_EXAMPLE: &str = "\
In a Makefile:
  CC     := \"$(shell warpstack path clang)\"
  CFLAGS += $(shell warpstack flags --cflags --offload-arch=sm_90 -O2)
  LDLIBS += $(shell warpstack flags --libs --offload-arch=sm_90 -O2)";

/// Builds OpenMP offload programs with warpstack as their device runtime.
#[derive(Parser)]
#[command(name = "warpstack", version, after_help = GUIDE)]
enum Action {
    /// Runs clang, with OpenMP offload on and warpstack linked in
    #[command(disable_help_flag = true)]
    Cc(ClangArguments),
    /// Does the same for C++
    #[command(name = "c++", disable_help_flag = true)]
    Cxx(ClangArguments),
    /// Installs clang, the CUDA tools and the runtime for this user, where they are missing
    Setup(Contents),
    /// Reports the tools and the GPU, runs a small kernel, and says how to fix what is missing
    Doctor,
    /// Prints the flags that cc gives clang, for a build that runs clang itself
    #[command(after_help = FLAGS_EXAMPLE)]
    Flags {
        /// Those for compiling
        #[arg(long, conflicts_with = "libs")]
        cflags: bool,
        /// Those for linking, which also serve a compile and go after the files [default]
        #[arg(long)]
        libs: bool,
        #[command(flatten)]
        rest: ClangArguments,
    },
    /// Writes the same flags as a pkg-config package
    PkgConfig {
        /// Where to put warpstack.pc: a folder on PKG_CONFIG_PATH
        folder: PathBuf,
        #[command(flatten)]
        rest: ClangArguments,
    },
    /// Prints where something that a build needs is
    Path { what: Place },
}

#[derive(Clone, ValueEnum)]
enum Place {
    /// The C compiler that cc runs
    Clang,
    /// The C++ compiler that goes with it
    #[value(name = "clang++")]
    ClangCxx,
    /// The installation, for CMAKE_PREFIX_PATH
    Prefix,
}

#[derive(Args)]
struct ClangArguments {
    /// Flags for warpstack and clang, such as --offload-arch=sm_90, -O2 or --simulate
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

fn set_up(contents: &Contents) -> Result<()> {
    let clang = match std::env::var_os(clang::CHOICE) {
        Some(_) => Clang::chosen()?,
        None => setup::ensure_clang(&[])?,
    };
    if clang.is_old() {
        setup::ensure_old_host_library(&clang)?;
    } else if clang.host_library().is_none() && clang::PREFERRED_HOST.contains(&clang.version) {
        setup::ensure_clang(&[])?;
    }
    println!("clang {}: {}", clang.version, clang.path.display());
    println!("CUDA tools: {}", setup::ensure_cuda()?.display());
    println!("runtime: {}", installation::ensure(contents)?.display());
    Ok(())
}

/// Prints `text`, which need not be Unicode.
fn print_line(text: impl AsRef<OsStr>) -> Result<()> {
    Ok(std::io::stdout().write_all(&[text.as_ref().as_encoded_bytes(), b"\n"].concat())?)
}

fn run() -> Result<ExitCode> {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    if let Some(tool) = stand_in::TOOLS.into_iter().find(|tool| Path::new(&program).ends_with(tool))
    {
        return stand_in::run(tool, arguments.collect()).map(process::exit_code);
    }
    if let Some(linker) =
        Linker::ALL.into_iter().find(|it| Path::new(&program).ends_with(it.name()))
    {
        return linker.stand_in(arguments.collect()).map(process::exit_code);
    }
    let run_clang = |language, rest: ClangArguments| {
        compile::run(language, Request::parse(rest.arguments)?).map(process::exit_code)
    };
    match Action::parse() {
        Action::Cc(rest) => return run_clang(Language::C, rest),
        Action::Cxx(rest) => return run_clang(Language::Cxx, rest),
        Action::Setup(contents) => set_up(&contents),
        Action::Doctor => doctor::run(),
        Action::Flags { cflags, rest: ClangArguments { mut arguments }, .. } => {
            // clap leaves these among clang's arguments, once it has met one of those.
            let only_compiles = cflags || arguments.contains(&"--cflags".into());
            arguments.retain(|argument| argument != "--cflags" && argument != "--libs");
            let request = Request { only_compiles, ..Request::parse(arguments)? };
            print_line(flags::line(&request)?)
        }
        Action::PkgConfig { folder, rest } => {
            flags::write_pkg_config(Request::parse(rest.arguments)?, &folder)
        }
        Action::Path { what: Place::Clang } => print_line(Clang::chosen()?.path),
        Action::Path { what: Place::ClangCxx } => {
            print_line(Clang::chosen()?.tool("clang++")?.get_program())
        }
        Action::Path { what: Place::Prefix } => print_line(installation::find()?),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("warpstack: error: {error:#}");
        ExitCode::FAILURE
    })
}

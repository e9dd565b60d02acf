//! The `warpstack` command.

use anyhow::Result;
use clap::{Args, Parser};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use warpstack_cli::clang::{self, Clang};
use warpstack_cli::compile::{self, Language, Request};
use warpstack_cli::{process, setup, simulate, stand_in};

const GUIDE: &str = "\
Example:
  warpstack cc -O2 --offload-arch=sm_90 app.c -o app

Flags of cc and c++ (all others go to clang):
  --simulate             Run the kernels on a simulated GPU, on this machine's cores
  --warpstack-heap=KIND  slab (the default), no-reclaim or vendor
  --warpstack-checked    Check for overruns and bad pops, at a cost in speed

Environment:
  WARPSTACK_CLANG         The compiler to run: clang 19 to 23, or 8 to 12
  WARPSTACK_HOST_LIBRARY  The folder of libomptarget, if it is not beside the compiler
  CUDA_HOME               The folder of the CUDA tools";

/// Builds OpenMP offload programs with warpstack as their device runtime.
#[derive(Parser)]
#[command(name = "warpstack", version, after_help = GUIDE)]
enum Action {
    /// Runs clang, with OpenMP offload on and warpstack linked in
    Cc(ClangArguments),
    /// Does the same for C++
    #[command(name = "c++")]
    Cxx(ClangArguments),
    /// Installs clang and the CUDA tools for this user, where they are missing
    Setup,
}

#[derive(Args)]
#[command(disable_help_flag = true)]
struct ClangArguments {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

fn set_up() -> Result<()> {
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
    Ok(())
}

fn run() -> Result<ExitCode> {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    if let Some(tool) = stand_in::TOOLS.into_iter().find(|tool| Path::new(&program).ends_with(tool))
    {
        return stand_in::run(tool, arguments.collect()).map(process::exit_code);
    }
    if Path::new(&program).ends_with(simulate::LINKER) {
        return simulate::link(arguments.collect()).map(process::exit_code);
    }
    let (language, ClangArguments { arguments }) = match Action::parse() {
        Action::Cc(arguments) => (Language::C, arguments),
        Action::Cxx(arguments) => (Language::Cxx, arguments),
        Action::Setup => return set_up().map(|()| ExitCode::SUCCESS),
    };
    compile::run(language, Request::parse(arguments)?).map(process::exit_code)
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("warpstack: error: {error:#}");
        ExitCode::FAILURE
    })
}

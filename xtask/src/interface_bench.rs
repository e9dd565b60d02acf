//! The benchmarks that are built once for each interface that users call.

use crate::bench::measures;
use crate::programs::{Programs, old_clang};
use crate::report::Role;
use crate::{device, workspace};
use anyhow::Result;
use std::process::Command;
use warpstack_cli::compile::joined;
use warpstack_cli::variant::Variant;

/// A name for programs, a heading, and the command that builds.
type Interface = (&'static str, &'static str, Command);

/// `source` through each compiler that builds C for a GPU.
fn compilers(programs: &Programs, source: &str) -> Result<Vec<Interface>> {
    let mut interfaces = vec![
        ("openmp", "OpenMP, clang 22", programs.openmp(source, &["-O2"], None)),
        ("clang-cuda", "CUDA, clang", programs.clang_cuda(source, Variant::default())?),
        ("nvcc", "CUDA, nvcc", programs.nvcc(source, Some(Variant::default()))?),
    ];
    interfaces.extend(old_clang(12)?.map(|clang| {
        ("clang12", "OpenMP, clang 12", programs.openmp(source, &["-O2"], Some(&clang)))
    }));
    Ok(interfaces)
}

/// `source` with its operations in Rust, and on the host.
fn rust_and_host(programs: &Programs, source: &str) -> Result<[Interface; 2]> {
    // The host's copy of the kernel is never run, so it needs no Rust functions.
    let mut rust =
        programs.openmp(source, &["-O2", "-DIN_RUST", "-fopenmp-offload-mandatory"], None);
    rust.arg("-Xoffload-linker").arg(device::library_bitcode("warpstack-bench")?);
    let (mut host, dist) = (Command::new("cc"), workspace::dist());
    host.arg("-O2").arg(joined("-I", dist.join("include"))).arg(workspace::root().join(source));
    host.arg(dist.join("lib/libwarpstack.a"));
    Ok([("rust", "Rust", rust), ("host", "Host C, one thread", host)])
}

/// Adds the programs.
pub fn add(programs: &mut Programs) -> Result<()> {
    const LIVES: &str = "benches/interfaces.c";
    let cycles = compilers(programs, "benches/stack_cycles.cpp")?;
    let mut lives = compilers(programs, LIVES)?;
    lives.extend(rust_and_host(programs, LIVES)?);
    for (prefix, table, interfaces) in [
        ("cycles", "One push and one pop (cycles)", cycles),
        ("interface", "A frame or a block, by interface (ns)", lives),
    ] {
        for (name, heading, command) in interfaces {
            let purpose = measures(table, heading, Role::Subject, "all");
            programs.add_run(&format!("{prefix}-{name}"), command, purpose);
        }
    }
    Ok(())
}

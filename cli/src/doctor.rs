//! `warpstack doctor`: what a build finds on this machine, and whether a kernel runs.

use crate::clang::Clang;
use crate::{compile, cuda, installation, old_clang, process, simulate, stand_in};
use anyhow::{Context, Result, anyhow, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;

/// The GPU that a machine without one links for.
const NOMINAL_GPU: &str = "sm_90";

/// The findings so far.
#[derive(Default)]
struct Findings {
    problems: usize,
}

impl Findings {
    fn print(verdict: &str, subject: &str, text: &str) {
        let indent = format!("\n{:23}", "");
        println!("{verdict:8} {subject:13} {}", text.trim_end().replace('\n', &indent));
    }

    /// Prints what was found of `subject`, or the error, which gives the fix.
    fn check(&mut self, subject: &str, found: Result<String>) {
        match found {
            Ok(text) => Self::print("ok", subject, &text),
            Err(error) => {
                self.problems += 1;
                Self::print("PROBLEM", subject, &format!("{error:#}"));
            }
        }
    }
}

fn shown(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

fn host_library(clang: &Clang) -> Result<String> {
    if clang.is_old() { old_clang::host_library(clang) } else { compile::host_library(clang) }
        .map(shown)
}

/// Reports whether `clang` finds a C++ library. C programs need none.
fn check_cxx_library(clang: &Clang) {
    let probe = ["-xc++", "-fsyntax-only", "-include", "cstdlib", "/dev/null"];
    match process::output(Command::new(&clang.path).args(probe)) {
        Ok(_) => Findings::print("ok", "C++ library", "clang finds its headers"),
        Err(_) => Findings::print("none", "C++ library", "to build C++, install your system's g++"),
    }
}

fn cuda_tools() -> Result<String> {
    let folder = cuda::find()?;
    let release = cuda::release(&folder)?;
    let advice = if release < stand_in::REGISTER_LIMIT_RELEASE {
        "\nKernels get fewer warps than with CUDA 12.9 or later, which you can name in CUDA_HOME"
    } else {
        ""
    };
    Ok(format!("{}.{} in {}{advice}", release[0], release[1], folder.display()))
}

/// Reports the driver and the GPU, and returns the GPU's architecture. A machine may lack both.
fn check_gpu(findings: &mut Findings) -> Option<String> {
    let Some(architecture) = cuda::gpu_architecture() else {
        let fix = "nvidia-smi shows none. To run on an NVIDIA GPU, install its driver";
        Findings::print("none", "driver", fix);
        Findings::print("none", "GPU", "build with --simulate to run kernels on this machine");
        return None;
    };
    findings.check("driver", cuda::ask_driver("driver_version"));
    findings.check("GPU", cuda::ask_driver("name").map(|name| format!("{name} ({architecture})")));
    Some(architecture)
}

/// Builds the test program in `folder` with `flag`, and returns the command that runs it.
fn build(folder: &Path, flag: &str) -> Result<Command> {
    let [source, program] = ["doctor.c", "doctor"].map(|name| folder.join(name));
    fs::write(&source, include_str!("doctor.c"))?;
    let mut cc = Command::new(std::env::current_exe()?);
    let built = cc.args(["cc", "-O2", flag]).arg(source).arg("-o").arg(&program).output()?;
    ensure!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let mut run = Command::new(program);
    run.env("OMP_TARGET_OFFLOAD", "MANDATORY");
    Ok(run)
}

fn check_kernel(findings: &mut Findings, clang: &Clang, gpu: Option<&str>) -> Result<()> {
    let work = tempfile::tempdir()?;
    let architecture = gpu.unwrap_or(NOMINAL_GPU);
    let linked = build(work.path(), &format!("--offload-arch={architecture}"));
    let (report, linked) = match linked {
        Ok(program) => (Ok(format!("a small kernel links for {architecture}")), Some(program)),
        Err(error) => (Err(error), None),
    };
    findings.check("link", report);
    let ran = match (gpu, linked, simulate::check_compiler(clang)) {
        (_, None, _) => return Ok(()),
        (Some(_), Some(mut program), _) => process::output(&mut program).map(|_| "GPU").context(
            "it did not run on the GPU. Check that CUDA_VISIBLE_DEVICES does not hide the GPU, and \
             that the driver is new enough for the CUDA tools; LIBOMPTARGET_INFO=-1 shows more",
        ),
        (None, _, Ok(())) => build(work.path(), simulate::FLAG)
            .and_then(|mut program| process::output(&mut program))
            .map(|_| "simulator"),
        (None, _, Err(reason)) => {
            Findings::print("none", "kernel", &format!("there is no GPU, and {reason}"));
            return Ok(());
        }
    };
    findings.check("kernel", ran.map(|place| format!("it gave the right result on the {place}")));
    Ok(())
}

/// Prints a line for each part, and fails if one has a problem.
pub fn run() -> Result<()> {
    let mut findings = Findings::default();
    findings.check("runtime", installation::find().map(shown));
    let clang = Clang::chosen();
    let describe = |clang: &Clang| format!("{} at {}", clang.version, clang.path.display());
    findings.check("clang", clang.as_ref().map(describe).map_err(|error| anyhow!("{error:#}")));
    if let Ok(clang) = &clang {
        findings.check("host library", host_library(clang));
        check_cxx_library(clang);
    }
    findings.check("CUDA tools", cuda_tools());
    let gpu = check_gpu(&mut findings);
    if let (Ok(clang), 0) = (&clang, findings.problems) {
        check_kernel(&mut findings, clang, gpu.as_deref())?;
    }
    ensure!(findings.problems == 0, "fix each PROBLEM above, and run `warpstack doctor` again");
    Ok(())
}

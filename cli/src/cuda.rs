//! Finds the CUDA tools, and the GPU.

use crate::{process, setup};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The runtime's atomics and votes need this generation.
pub const OLDEST_GENERATION: u32 = 70;
/// What clang needs under a CUDA path.
const PARTS: [&str; 4] = ["bin/ptxas", "bin/nvlink", "nvvm/libdevice", "include"];

/// A folder that clang accepts as `--cuda-path`: the user's, or the one that set-up installed.
pub fn find() -> Result<PathBuf> {
    let named =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let on_path = which::which("ptxas")
        .ok()
        .and_then(|ptxas| Some(ptxas.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    named
        .chain(on_path)
        .chain(["/usr/local/cuda".into(), "/opt/cuda".into(), setup::cuda_folder()?])
        .find(|folder| PARTS.iter().all(|part| folder.join(part).exists()))
        .context("found no CUDA tools (ptxas, nvlink and libdevice). Run `warpstack setup`, or name their folder in CUDA_HOME")
}

/// The major and minor version of the CUDA tools in `folder`.
pub fn release(folder: &Path) -> Result<[u32; 2]> {
    let banner = process::output(Command::new(folder.join("bin/ptxas")).arg("--version"))?;
    let found = crate::ptx::pattern(r"release (\d+)\.(\d+)").captures(&banner);
    let (_, [major, minor]) = found.context("ptxas gave no version")?.extract();
    Ok([major.parse()?, minor.parse()?])
}

/// The `property`, as `nvidia-smi` names it, of this machine's first GPU.
pub fn ask_driver(property: &str) -> Result<String> {
    let query = [&format!("--query-gpu={property}"), "--format=csv,noheader"];
    let answers = process::output(Command::new("nvidia-smi").args(query))?;
    Ok(answers.lines().next().context("nvidia-smi lists no GPU")?.trim().into())
}

/// The architecture of this machine's first GPU, such as `sm_90`.
pub fn gpu_architecture() -> Option<String> {
    Some(format!("sm_{}", ask_driver("compute_cap").ok()?.replace('.', "")))
}

/// The generation of the GPU with a `name` such as `sm_90`.
pub fn generation(name: &str) -> Option<u32> {
    name.strip_prefix("sm_")?.parse().ok()
}

/// The GPUs that both the runtime and the CUDA tools serve, oldest first.
pub fn known_architectures() -> Result<Vec<String>> {
    let names = process::output(Command::new(find()?.join("bin/nvcc")).arg("--list-gpu-code"))?;
    let mut generations: Vec<_> = names.lines().filter_map(generation).collect();
    generations.retain(|&generation| generation >= OLDEST_GENERATION);
    generations.sort();
    Ok(generations.iter().map(|generation| format!("sm_{generation}")).collect())
}

//! The test programs for other compilers and GPUs than the usual ones, and for device math.

use crate::device_tests::{
    CURRENT_ONLY, PORTABLE, add_double_free, add_units, passes, test_source,
};
use crate::plan::Purpose;
use crate::programs::{Programs, current_clang, sources_in, stem};
use crate::{dist, workspace};
use anyhow::Result;
use std::ffi::OsString;
use std::path::PathBuf;
use warpstack_cli::bitcode::ARCHIVE;
use warpstack_cli::clang::{CURRENT, Clang, HOST_LIBRARY, PREFERRED};
use warpstack_cli::compile::joined;
use warpstack_cli::cuda;
use warpstack_cli::variant::Variant;

/// One GPU with waves of 64 lanes, one with several L2 caches too, and one with waves of 32.
const AMD_GPUS: [&str; 3] = ["gfx90a", "gfx942", "gfx1100"];
/// The flags for math under libdevice's names, and under C's.
const WITHOUT_LIBDEVICE: [(&str, &[&str]); 2] =
    [("libm", &["-nogpulib"]), ("freestanding", &["-nogpulib", "-nogpuinc", "-fno-builtin"])];

/// Every workload and every OpenMP test, with what a run must print.
fn openmp_sources() -> Result<Vec<(PathBuf, Purpose)>> {
    let workloads = sources_in("benches/openmp")?.into_iter();
    let tests = PORTABLE.into_iter().chain(CURRENT_ONLY).chain(["statics.cpp"]);
    Ok((workloads.map(|source| (source, Purpose::Passes("on_device=1".into()))))
        .chain(tests.map(|file| (test_source(file), passes())))
        .collect())
}

/// The flags with which a clang that came without offload tools links with the preferred one's.
///
/// Those cannot read its bitcode, so it copies the runtime into each unit and assembles that itself.
fn borrowed_tools() -> Result<[OsString; 3]> {
    let tools = Clang::preferred()?.path.canonicalize()?.with_file_name("");
    let work = Variant::default().libraries(&workspace::target().join("device/work"));
    let runtime = work.join(ARCHIVE).with_extension("bc");
    Ok([
        joined("-B", tools),
        "-fno-offload-lto".into(),
        joined("--libomptarget-nvptx-bc-path=", runtime),
    ])
}

/// Adds the programs of those clang `versions` that can be had.
pub fn add_clangs(programs: &mut Programs, versions: &[u32]) -> Result<()> {
    if versions.iter().any(|&version| version < PREFERRED) {
        // The oldest version's bitcode must serve them all.
        dist::add_for_clang(*CURRENT.start(), &[Variant::default()])?;
    }
    for &version in versions {
        let Some(clang) = current_clang(version)? else { continue };
        if clang.has_tools(&["clang-linker-wrapper"]) && version <= PREFERRED {
            add_units(programs, "-O2", "-foffload-lto", Some(&clang))?;
            add_double_free(programs, &clang);
        }
        let optimised = openmp_sources()?.into_iter().map(|program| (program, "-O2"));
        for ((source, purpose), level) in
            optimised.chain([((test_source("sharing.c"), passes()), "-O0")])
        {
            let name = format!("clang{version}-{}{level}", stem(&source));
            let mut command = programs.openmp(&source, &[level], Some(&clang));
            if !clang.has_tools(&["clang-linker-wrapper"]) {
                command.args(borrowed_tools()?);
            }
            if version > PREFERRED && clang.host_library().is_none() {
                // An older host library has all the symbols, but cannot launch these kernels.
                command
                    .envs(Clang::preferred()?.host_library().map(|folder| (HOST_LIBRARY, folder)));
                programs.add(&name, [command]);
            } else {
                programs.add_run(&name, command, purpose);
            }
        }
    }
    Ok(())
}

/// Adds the math test with libdevice, and without it too if `all` is set.
pub fn add_math(programs: &mut Programs, all: bool) {
    let others = WITHOUT_LIBDEVICE.into_iter().filter(|_| all);
    for (name, flags) in others.chain([("libdevice", &["-DWITH_LIBDEVICE"][..])]) {
        let mut command = programs.openmp(test_source("math.c"), &[&["-O2"], flags].concat(), None);
        command.arg("-lm");
        programs.add_run(&format!("math-{name}"), command, passes());
    }
}

/// Links every workload, OpenMP test and the math test for each GPU that is not at hand.
pub fn link_for_other_gpus(filters: &[String]) -> Result<()> {
    let known = cuda::known_architectures()?;
    let older = known.iter().filter(|name| ["sm_70", "sm_80"].contains(&name.as_str()));
    let nvidia = older.chain(known.last()).map(String::as_str);
    for gpu in nvidia.chain(AMD_GPUS) {
        let mut programs = Programs::new(workspace::target().join("links"), Some(gpu.into()))?;
        for source in
            openmp_sources()?.into_iter().map(|(source, _)| source).chain([test_source("math.c")])
        {
            let mut command = programs.openmp(&source, &["-O2"], None);
            command.arg("-lm");
            programs.add(&format!("{gpu}-{}", stem(&source)), [command]);
        }
        programs.build(filters)?;
    }
    Ok(())
}

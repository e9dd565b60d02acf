//! The benchmark's programs: warpstack beside LLVM's runtime, other allocators and the floors.

use crate::plan::{Purpose, Run};
use crate::programs::{Programs, sources_in, stem};
use crate::report::{Column, Role};
use crate::workspace;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use warpstack_cli::clang::Clang;
use warpstack_cli::compile::{joined, required_host_library};
use warpstack_cli::variant::{Heap, Variant};
use warpstack_cli::{cuda, setup};

/// The newest LLVM whose own device runtime Debian ships.
const PEER_LLVM: u32 = 19;
/// The settings that get LLVM's runtime through large workloads.
const RAISED: [(&str, &str); 2] =
    [("LIBOMPTARGET_HEAP_SIZE", "1073741824"), ("LIBOMPTARGET_STACK_SIZE", "4096")];
/// The workloads whose locals are private, so that they are still right on the hardware stack.
const PRIVATE_LOCALS: [&str; 5] = [
    "aligned_local",
    "divergent_recursion",
    "large_footprint",
    "thread_work_array",
    "visitor_objects",
];
/// LLVM's runtime has no `omp_alloc`.
const NOT_ON_LLVM: &str = "omp_alloc_workspace";

/// Some allocators need minutes for a workload that others finish in a millisecond.
const HEAP_TIME_LIMIT: Duration = Duration::from_secs(4);
const MAIN_HEAP_WORKLOADS: [&str; 8] =
    ["fixed_16", "fixed_64", "fixed_256", "fixed_1k", "fixed_4k", "mixed", "churn", "single"];
const FURTHER_HEAP_WORKLOADS: [&str; 10] = [
    "cold_64",
    "fixed_20k",
    "fixed_64k",
    "fixed_1m",
    "fixed_16m",
    "scattered_free_64",
    "fragmented_1k",
    "one_lane_64",
    "ten_million_64",
    "realloc_growth",
];
const HEAP_MEMORY_FIGURES: [&str; 3] =
    ["held_over_live_mixed_2g", "mib_held_for_1m_mixed", "mib_held_for_1m_16"];

pub fn measures(table: &str, heading: &str, role: Role, row: &str) -> Purpose {
    Purpose::Measures(Column {
        table: table.into(),
        heading: heading.into(),
        role,
        row: row.into(),
    })
}

/// Adds every benchmark. `adapters` are headers for further allocators.
pub fn add(programs: &mut Programs, adapters: &[PathBuf]) -> Result<()> {
    crate::dist::add_for_clang(PEER_LLVM, &[Variant::default()])?;
    add_workloads(programs)?;
    crate::construct_bench::add(programs)?;
    crate::interface_bench::add(programs)?;
    programs.add_run(
        "growth",
        programs.openmp("benches/growth.c", &["-O2"], None),
        measures("Growing the heap (ms)", "warpstack", Role::Subject, "all"),
    );
    add_start_up(programs)?;
    add_allocators(programs, adapters)
}

fn add_start_up(programs: &mut Programs) -> Result<()> {
    let (source, clang) = (workspace::root().join("benches/startup.c"), peer_clang()?);
    for kernel in ["no_heap", "heap_block", "escaping_local"] {
        let choice = format!("-DKERNEL={kernel}");
        let mut peer = llvm_runtime(programs, &source)?;
        peer.arg(&choice);
        let builds = [
            ("", "warpstack", programs.openmp(&source, &["-O2", &choice], Some(&clang))),
            ("-clang22", "warpstack, clang 22", programs.openmp(&source, &["-O2", &choice], None)),
            ("-llvm", "LLVM", peer),
        ];
        for (suffix, heading, command) in builds {
            let role = if suffix.is_empty() { Role::Subject } else { Role::Reference };
            let column = measures("Starting a small program", heading, role, kernel);
            programs.add_run(&format!("startup-{kernel}{suffix}"), command, column);
        }
    }
    Ok(())
}

/// The compiler, and so the host library, that both runtimes get.
pub fn peer_clang() -> Result<Clang> {
    setup::ensure_offloading_clang(PEER_LLVM, &[])
}

/// clang with LLVM's own runtime, on `source`.
pub fn llvm_runtime(programs: &Programs, source: &Path) -> Result<Command> {
    let clang = peer_clang()?;
    let is_cxx = source.extension().is_some_and(|kind| kind == "cpp");
    let mut command = Command::new(&clang.path);
    command.args(is_cxx.then_some("--driver-mode=g++"));
    command
        .args(["-O2", "-fopenmp", "-foffload-lto"])
        .arg(format!("--offload-arch={}", programs.architecture));
    command
        .arg(joined("--cuda-path=", cuda::find()?))
        .args(required_host_library(&clang)?)
        .arg(source);
    Ok(command)
}

fn add_workloads(programs: &mut Programs) -> Result<()> {
    let clang = peer_clang()?;
    for source in sources_in("benches/openmp")? {
        let name = stem(&source);
        let column =
            |heading, role| measures("OpenMP programs, clang 19 (ms)", heading, role, &name);
        let ours = |programs: &Programs, flags: &[&str]| {
            programs.openmp(&source, &[&["-O2"], flags].concat(), Some(&clang))
        };
        programs.add_run(
            &format!("workload-{name}"),
            ours(programs, &[]),
            column("warpstack", Role::Subject),
        );
        if name != NOT_ON_LLVM {
            let peer = format!("llvm-{name}");
            programs.add_run(
                &peer,
                llvm_runtime(programs, &source)?,
                column("LLVM, defaults", Role::Rival),
            );
            let environment =
                RAISED.map(|(variable, value)| (variable.into(), value.into())).into();
            programs
                .plan(Run { environment, ..Run::new(&peer, column("LLVM, raised", Role::Rival)) });
        }
        programs.add_run(
            &format!("workload-{name}-clang22"),
            programs.openmp(&source, &["-O2"], None),
            column("warpstack, clang 22", Role::Reference),
        );
        if PRIVATE_LOCALS.contains(&&*name) {
            let command = ours(programs, &["-fopenmp-cuda-mode"]);
            programs.add_run(
                &format!("workload-{name}-unshared"),
                command,
                column("No sharing", Role::Reference),
            );
        }
        if std::fs::read_to_string(&source)?.contains("PREALLOCATED") {
            let command = ours(programs, &["-DPREALLOCATED"]);
            programs.add_run(
                &format!("workload-{name}-preallocated"),
                command,
                column("Preallocated", Role::Reference),
            );
        }
    }
    Ok(())
}

fn add_allocators(programs: &mut Programs, adapters: &[PathBuf]) -> Result<()> {
    const SOURCE: &str = "benches/cuda/heap.cu";
    let own =
        |name: &str| workspace::root().join("benches/cuda/adapters").join(name).with_extension("h");
    let (ours, no_reclaim) = (own("slab_heap"), Variant { heap: Heap::NoReclaim, checked: false });
    let mut in_region = programs.clang_cuda(SOURCE, Variant::default())?;
    in_region.arg("-DIN_REGION");
    let mut allocators = vec![
        (
            "warpstack".to_owned(),
            ours.clone(),
            programs.clang_cuda(SOURCE, Variant::default())?,
            Role::Subject,
        ),
        ("warpstack-region".into(), ours.clone(), in_region, Role::Reference),
        (
            "warpstack-nvcc".into(),
            ours.clone(),
            programs.nvcc(SOURCE, Some(Variant::default()))?,
            Role::Reference,
        ),
        (
            "no-reclaim".into(),
            ours.clone(),
            programs.clang_cuda(SOURCE, no_reclaim)?,
            Role::Reference,
        ),
        ("floor".into(), own("floor"), programs.nvcc(SOURCE, None)?, Role::Reference),
        ("cuda-malloc".into(), own("cuda_malloc"), programs.nvcc(SOURCE, None)?, Role::Rival),
    ];
    for adapter in adapters {
        let path = adapter
            .canonicalize()
            .with_context(|| format!("cannot find the adapter {}", adapter.display()))?;
        let (mut command, options) = (programs.nvcc(SOURCE, None)?, path.with_extension("flags"));
        if options.exists() {
            command.arg("--options-file").arg(options);
        }
        allocators.push((stem(adapter), path, command, Role::Rival));
    }
    for (name, adapter, mut command, role) in allocators {
        let program = format!("heap-{name}");
        command
            .arg("-include")
            .arg(workspace::root().join("tests/device/check.h"))
            .arg("-include")
            .arg(&adapter);
        programs.add(&program, [command]);
        let tables: [(&str, &[&str]); 3] = [
            ("Allocate and free (ms)", &MAIN_HEAP_WORKLOADS),
            ("Allocate and free, further workloads (ms)", &FURTHER_HEAP_WORKLOADS),
            ("Memory held", if role == Role::Subject { &HEAP_MEMORY_FIGURES } else { &[] }),
        ];
        for (table, workloads) in tables {
            // Each has a process of its own, so that one crash loses one figure.
            for workload in
                workloads.iter().filter(|workload| name != "floor" || workload.starts_with("fixed"))
            {
                let run = Run::new(&program, measures(table, &name, role, workload));
                programs.plan(Run { time_limit: HEAP_TIME_LIMIT, ..run.with_argument(workload) });
            }
        }
    }
    Ok(())
}

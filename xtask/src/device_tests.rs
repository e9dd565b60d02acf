//! The programs that test the runtime on a GPU. Without one, building them still tests the links.

use crate::plan::{Purpose, Run};
use crate::programs::{Programs, old_clang, sources_in, stem};
use crate::{device, workspace};
use anyhow::Result;
use warpstack_cli::clang::Clang;
use warpstack_cli::variant::Variant;

/// The tests that every supported clang can compile.
pub const PORTABLE: [&str; 4] = ["loops.c", "reductions.c", "regions.c", "sharing.c"];

/// Those that need one of the current versions.
pub const CURRENT_ONLY: [&str; 3] = ["allocators.cpp", "tasks.cpp", "recursion.c"];

pub fn passes() -> Purpose {
    Purpose::Passes(String::new())
}

pub fn test_source(file: &str) -> std::path::PathBuf {
    ["tests/device", file].iter().collect()
}

/// Adds the tests, with those for the `old_clangs` that can be had. Unless the run is `thorough`,
/// it adds only enough at `-O2` to try each way of linking.
pub fn add(programs: &mut Programs, old_clangs: &[u32], thorough: bool) -> Result<()> {
    for level in ["-O0", "-O2"].into_iter().skip(usize::from(!thorough)) {
        for lto in ["-foffload-lto", "-fno-offload-lto"] {
            add_units(programs, level, lto, None)?;
            for source in sources_in("benches/openmp")?.into_iter().filter(|_| thorough) {
                let command = programs.openmp(&source, &[level, lto], None);
                programs.add_run(
                    &format!("workload-{}{level}{lto}", stem(&source)),
                    command,
                    Purpose::Passes("on_device=1".into()),
                );
            }
        }
        for source in PORTABLE.into_iter().chain(CURRENT_ONLY).map(test_source) {
            programs.add_run(
                &format!("openmp-{}{level}", stem(&source)),
                programs.openmp(&source, &[level], None),
                passes(),
            );
        }
        add_directives_and_library(programs, level);
    }
    if thorough {
        add_variants(programs);
        add_failures(programs);
        add_growth(programs);
        // Such a link leaves the runtime's messages to the driver.
        let flags = ["-O2", "-fno-offload-lto"];
        programs.add("no-lto-failures", [programs.openmp(test_source("failures.c"), &flags, None)]);
        let stops = Purpose::Stops("not a live frame".into());
        programs.plan(Run::new("no-lto-failures", stops).with_argument("pop"));
        let recursion = programs.openmp(test_source("recursion.c"), &flags, None);
        programs.add_run("no-lto-recursion", recursion, passes());
    }
    add_examples(programs)?;
    for test in ["stack_stress", "heap_soak"] {
        let command =
            programs.nvcc(&format!("tests/device/{test}.cu"), Some(Variant::default()))?;
        programs.add_run(&format!("cuda-{test}"), command, passes());
    }
    for &version in old_clangs {
        let Some(clang) = old_clang(version)? else { continue };
        if thorough {
            add_double_free(programs, &clang);
        }
        let sources = PORTABLE.into_iter().filter(|&file| thorough || file == "sharing.c");
        for (file, level) in sources.map(|file| (file, "-O2")).chain([("sharing.c", "-O0")]) {
            let source = test_source(file);
            let command = programs.openmp(&source, &[level], Some(&clang));
            programs.add_run(
                &format!("clang{version}-{}{level}", stem(&source)),
                command,
                passes(),
            );
        }
    }
    Ok(())
}

/// A program whose message must come from the service, and not from the driver.
pub fn add_double_free(programs: &mut Programs, clang: &Clang) {
    let command = programs.openmp(test_source("double_free.c"), &["-O2"], Some(clang));
    let stops = Purpose::Stops("warpstack: error: team 0, thread".into());
    programs.add_run(&format!("clang{}-double_free", clang.version), command, stops);
}

/// The tests that need flags of their own, and that print.
pub fn add_directives_and_library(programs: &mut Programs, level: &str) {
    let tests = [
        ("directives.c", "-fopenmp-version=51", "warning: mind the gap"),
        ("library.cpp", "-fno-builtin", "1 and 2.5"),
    ];
    for (file, flag, printed) in tests {
        let source = test_source(file);
        let command = programs.openmp(&source, &[level, flag, "-fopenmp-offload-mandatory"], None);
        let name = format!("openmp-{}{level}", stem(&source));
        programs.add_run(&name, command, Purpose::Passes(printed.into()));
    }
}

/// Three translation units, one of them in a static library.
pub fn add_units(
    programs: &mut Programs,
    level: &str,
    lto: &str,
    clang: Option<&Clang>,
) -> Result<()> {
    let compiler = clang.map_or(String::new(), |clang| format!("clang{}-", clang.version));
    let name = format!("{compiler}units{level}{lto}");
    let work = workspace::target().join("objects").join(&name);
    std::fs::create_dir_all(&work)?;
    let [producer, consumer, library] =
        ["producer.o", "consumer.o", "libconsumer.a"].map(|file| work.join(file));
    let compile = |object: &std::path::Path| {
        let mut command = programs.openmp(
            format!("tests/device/units/{}.c", stem(object)),
            &[level, lto, "-c"],
            clang,
        );
        command.arg("-o").arg(object);
        command
    };
    let mut archive = Clang::preferred()?.tool("llvm-ar")?;
    archive.arg("rcs").arg(&library).arg(&consumer);
    let mut link = programs.openmp("tests/device/units/main.c", &[level, lto], clang);
    link.arg(&producer).arg(library);
    let commands = [compile(&producer), compile(&consumer), archive, link];
    programs.add(&name, commands);
    programs.plan(Run::new(&name, passes()));
    Ok(())
}

fn add_variants(programs: &mut Programs) {
    let variants = [
        ("no-reclaim-sharing", "sharing.c", ["--warpstack-heap=no-reclaim", "-DNO_RECLAIM"]),
        (
            "no-reclaim-allocators",
            "allocators.cpp",
            ["--warpstack-heap=no-reclaim", "-DNO_RECLAIM"],
        ),
        ("vendor-sharing", "sharing.c", ["--warpstack-heap=vendor", "-DVENDOR_HEAP"]),
        ("vendor-allocators", "allocators.cpp", ["--warpstack-heap=vendor", "-DVENDOR_HEAP"]),
        ("checked-sharing", "sharing.c", ["--warpstack-checked", "-g"]),
        ("checked-allocators", "allocators.cpp", ["--warpstack-checked", "-g"]),
    ];
    for (name, file, [flag, other]) in variants {
        programs.add_run(
            name,
            programs.openmp(test_source(file), &["-O2", flag, other], None),
            passes(),
        );
    }
}

pub fn add_failures(programs: &mut Programs) {
    programs.add("failures", [programs.openmp(test_source("failures.c"), &["-O2"], None)]);
    programs.add(
        "checked-failures",
        [programs.openmp(test_source("failures.c"), &["-O2", "--warpstack-checked"], None)],
    );
    // Without a limit these would take the whole GPU from the tests beside them.
    let limited =
        |run| Run { environment: vec![("WARPSTACK_HEAP_LIMIT".into(), "1G".into())], ..run };
    programs.plan(limited(Run::new("failures", passes()).with_argument("null")));
    let failures = [
        ("failures", "push", "out of device memory for the data-sharing stack"),
        ("failures", "overflow", "more than any GPU holds"),
        ("failures", "pop", "not a live frame"),
        ("failures", "double-free", "not the start of a live block"),
        ("failures", "interior-free", "not the start of a live block"),
        ("failures", "assert", "way != 6"),
        ("failures", "error", "no way on"),
        ("failures", "abort-fallback", "whose fallback is abort_fb"),
        ("checked-failures", "overrun", "overran the frame of 40 bytes"),
        ("checked-failures", "block-overrun", "overran the block of 64 bytes"),
        ("checked-failures", "double-free", "not the start of a live block"),
        ("checked-failures", "frame-left", "ended with 1 frames that it has not popped"),
    ];
    for (program, way, message) in failures {
        programs
            .plan(limited(Run::new(program, Purpose::Stops(message.into())).with_argument(way)));
    }
}

fn add_growth(programs: &mut Programs) {
    let builds: [(_, &[_]); 2] = [
        ("growth", &["-O2"]),
        ("no-reclaim-growth", &["-O2", "--warpstack-heap=no-reclaim", "-DNO_RECLAIM"]),
    ];
    for (name, flags) in builds {
        programs.add(name, [programs.openmp(test_source("growth.c"), flags, None)]);
        let run = Run::new(name, Purpose::Passes("still allocated: 1 blocks, 112 B".into()));
        programs.plan(Run { environment: vec![("WARPSTACK_STATS".into(), "1".into())], ..run });
    }
}

fn add_examples(programs: &mut Programs) -> Result<()> {
    let example = programs.openmp("examples/escaping_local.c", &["-O2"], None);
    programs.add_run("example-openmp", example, Purpose::Passes("on the device".into()));
    programs.add_run(
        "example-nvcc",
        programs.nvcc("examples/cuda.cu", Some(Variant::default()))?,
        passes(),
    );
    programs.add_run(
        "example-clang-cuda",
        programs.clang_cuda("examples/cuda.cu", Variant::default())?,
        passes(),
    );
    // The host's copy of the kernel is never run, so it needs no Rust functions.
    let mut rust =
        programs.openmp("examples/rust/main.c", &["-O2", "-fopenmp-offload-mandatory"], None);
    rust.arg("-Xoffload-linker").arg(device::library_bitcode("warpstack-example")?);
    programs.add_run("example-rust", rust, passes());
    Ok(())
}

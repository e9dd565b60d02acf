//! The OpenMP test programs on the simulator, and the tests of the simulator itself.

use crate::device_tests::{self, PORTABLE, passes, test_source};
use crate::plan::{self, Purpose, Run};
use crate::programs::{Programs, sources_in, stem};
use crate::workspace;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::path::Path;
use warpstack_cli::{process, simulate};

const LEVELS: [&str; 2] = ["-O0", "-O2"];
const FAULTS: &str = "tests/simulator/faults.c";

fn setting(mut run: Run, name: &str, value: impl ToString) -> Run {
    run.environment.push((format!("WARPSTACK_SIM_{name}"), value.to_string()));
    run
}

/// `run` on each kind of warp. No two runs share a seed.
fn seeded(run: &Run) -> Vec<Run> {
    let mut runs = Vec::new();
    for width in [32, 64] {
        for scheduling in ["independent", "lockstep"] {
            let run = setting(setting(run.clone(), "WARP_WIDTH", width), "SCHEDULING", scheduling);
            runs.push(setting(run, "SEED", runs.len() + 1));
        }
    }
    runs
}

/// Adds the programs that also run on a GPU, and the simulator's own that must pass.
fn add_programs(programs: &mut Programs) -> Result<()> {
    let printed = "@malloc -1 0.25 text x  1099511627776%\n";
    for level in LEVELS {
        let tests = PORTABLE.into_iter().chain(device_tests::CURRENT_ONLY);
        let workloads = sources_in("benches/openmp")?.into_iter();
        let sources = (tests.map(|file| (test_source(file), "")))
            .chain(workloads.map(|source| (source, "on_device=1")))
            .chain([("examples/escaping_local.c".into(), "on the device")])
            .chain([("tests/simulator/features.cpp".into(), printed)]);
        for (source, text) in sources {
            let kind = if source.starts_with(workspace::root()) { "workload" } else { "openmp" };
            let command = programs.openmp(&source, &[level], None);
            let name = format!("{kind}-{}{level}", stem(&source));
            programs.add_run(&name, command, Purpose::Passes(text.into()));
        }
        device_tests::add_directives_and_library(programs, level);
        device_tests::add_units(programs, level, "-foffload-lto", None)?;
    }
    let flags = ["-O2", "--warpstack-heap=no-reclaim", "--warpstack-checked", "-DNO_RECLAIM"];
    let command = programs.openmp(test_source("sharing.c"), &flags, None);
    programs.add_run("no-reclaim-checked-sharing", command, passes());
    let command =
        programs.openmp(test_source("allocators.cpp"), &["-O2", "--warpstack-checked"], None);
    programs.add_run("checked-allocators", command, passes());
    device_tests::add_failures(programs);
    crate::compiler_tests::add_math(programs, false);
    Ok(())
}

/// What to make of one of the runs that [`add_programs`] planned.
fn variations(run: Run) -> Vec<Run> {
    if run.program.starts_with("workload") {
        // These are long, so one level runs on the warps least like a GPU's, and one on all cores.
        let unlike = seeded(&run).pop().filter(|_| run.program.ends_with(LEVELS[0]));
        return vec![unlike.unwrap_or(run)];
    }
    if run.program.starts_with("math") {
        return vec![run];
    }
    if run.program.ends_with("failures") {
        return seeded(&setting(run, "HEAP_MIB", 128));
    }
    let mut runs = seeded(&run);
    runs.push(setting(run, "CORES", 3));
    runs
}

/// `file:line` of the line of [`FAULTS`] that has `comment`.
fn fault_line(comment: &str) -> Result<String> {
    let source = std::fs::read_to_string(workspace::root().join(FAULTS))?;
    let line = source.lines().position(|line| line.contains(&format!("/* {comment} */")));
    Ok(format!("faults.c:{}", line.with_context(|| format!("no line has {comment:?}"))? + 1))
}

/// Fails unless `run` succeeds or fails as `succeeds` says, and prints a match of each of `patterns`.
fn expect(folder: &Path, run: Run, succeeds: bool, patterns: &[&str]) -> Result<String> {
    let plan::Outcome { succeeded, output } = run.execute(folder)?;
    ensure!(succeeded == Some(succeeds), "{} ended wrongly:\n{output}", run.label());
    for pattern in patterns {
        let found = regex::Regex::new(pattern)?.is_match(&output);
        ensure!(found, "{} did not print {pattern:?}:\n{output}", run.label());
    }
    Ok(output)
}

fn seeds_replay(folder: &Path) -> Result<()> {
    // The kinds of warp get the same seeds here, so that each setting must make a difference.
    let kinds = seeded(&Run::new("order", passes()));
    let with_seed = |seed| kinds.iter().map(move |run| setting(run.clone(), "SEED", seed));
    let runs: Vec<_> = (1..=3).flat_map(with_seed).collect();
    let mut digests = HashSet::new();
    for run in &runs {
        let digest = expect(folder, run.clone(), true, &[])?;
        expect(folder, run.clone(), true, &[&format!("^{digest}$")])?;
        digests.insert(digest);
    }
    ensure!(digests.len() == runs.len(), "different settings gave the same interleaving");
    Ok(())
}

fn bad_settings_are_named(folder: &Path) -> Result<()> {
    let bad = [
        ("SEED", "-1", "SEED is \"-1\", but must be a whole number"),
        ("WARP_WIDTH", "16", "WARP_WIDTH is \"16\", but must be 32 or 64"),
        ("SCHEDULING", "fast", "must be independent or lockstep"),
        ("CORES", "0", "CORES is \"0\""),
        ("HEAP_MIB", "100", "must be a power of two"),
        ("SEDE", "1", "WARPSTACK_SIM_SEDE is not a setting"),
    ];
    bad.into_iter().try_for_each(|(name, value, error)| {
        expect(folder, setting(Run::new("order", passes()), name, value), false, &[error]).map(drop)
    })
}

fn deadlocks_are_located(folder: &Path) -> Result<()> {
    let fault = |name| Run::new("faults", passes()).with_argument(name);
    let places = [
        format!("threads 0 to 62: at a barrier of 2 warps, in .*{}\n", fault_line("the barrier")?),
        format!("threads 63 to 63: spinning.*{}\n", fault_line("the lock")?),
    ];
    expect(folder, fault("barrier-and-lock"), false, &["deadlock", &places[0], &places[1]])?;
    let flag = fault_line("the flag")?;
    let blocks = [0, 1].map(|block| format!("block {block}, threads 0 to 7: spinning.*{flag}\n"));
    for cores in [1, 2] {
        expect(folder, setting(fault("flag"), "CORES", cores), false, &[&blocks[0], &blocks[1]])?;
    }
    Ok(())
}

/// The run of `tool` on `program` with `fault`, or `None` if it is not installed.
fn under(tool: &str, options: &[&str], program: &Path, fault: &str) -> Option<Run> {
    let Ok(path) = which::which(tool) else {
        println!("skipping a test of the simulator: {tool} is not installed");
        return None;
    };
    let run = Run::new(&path.to_string_lossy(), passes());
    let run = options.iter().fold(run, |run, option| run.with_argument(option));
    Some(run.with_argument(&program.to_string_lossy()).with_argument(fault))
}

fn gdb_stops_in_a_kernel(folder: &Path) -> Result<()> {
    let line = fault_line("the read")?;
    let (set, stop) = (format!("break {line}"), format!("Breakpoint 1.* add_up .*{line}"));
    let commands = [&set, "run", "print values[3] * count", "backtrace", "delete", "continue"];
    let mut options = vec!["-nx", "-batch"];
    options.extend(commands.into_iter().flat_map(|command| ["-ex", command]).chain(["--args"]));
    // An optimised kernel has no variables to print.
    for (program, printed) in [("faults", "= 20\n"), ("optimised-faults", "total 15")] {
        let Some(run) = under("gdb", &options, &folder.join(program), "none") else { break };
        expect(folder, run, true, &[&stop, printed, "warpstack_sim"])?;
    }
    Ok(())
}

fn valgrind_sees_an_overrun(folder: &Path) -> Result<()> {
    let program = folder.join("faults");
    let run = |fault| {
        under("valgrind", &["--quiet", "--error-exitcode=9", "--leak-check=no"], &program, fault)
    };
    let report = format!("Invalid read of size 8\n.*add_up .*{}", fault_line("the read")?);
    let cases = [("none", "total 15"), ("overrun", &report), ("block-overrun", &report)];
    crate::parallel::map(&cases, |&(fault, printed)| {
        run(fault).map(|run| expect(folder, run, fault == "none", &[printed])).transpose()
    })
    .map(drop)
}

fn gpu_only_code_is_refused(folder: &Path) -> Result<()> {
    let programs = Programs::simulated(folder.into())?;
    let refusals = [
        ("-O0", "lane_number has inline PTX: mov.u32"),
        ("-O2", "lane_number uses llvm.nvvm.read.ptx.sreg.smid"),
        ("-fno-offload-lto", "lane_number uses puts, which is not defined for the device"),
        ("--warpstack-heap=vendor", "NVIDIA's malloc runs only on a GPU"),
        ("--offload-arch=gfx90a", "not gfx90a"),
    ];
    for (flag, cause) in refusals {
        let mut command = programs.openmp("tests/simulator/refused.c", &[flag], None);
        let error = process::output(command.arg("-o").arg(folder.join("refused"))).err();
        let error = error.with_context(|| format!("refused.c was built with {flag}"))?.to_string();
        ensure!(error.contains(cause), "the refusal does not say {cause:?}: {error}");
    }
    Ok(())
}

/// Builds and runs the tests whose programs' names contain one of `filters`.
pub fn run(filters: &[String]) -> Result<()> {
    if !simulate::SUPPORTED {
        println!("skipping the simulated programs: this is not x86-64 Linux");
        return Ok(());
    }
    // The space tests that paths may have one.
    let mut programs = Programs::simulated(workspace::target().join("simulated tests"))?;
    add_programs(&mut programs)?;
    programs.add("order", [programs.openmp("tests/simulator/order.c", &["-O2"], None)]);
    // Valgrind before 3.20 cannot read clang's DWARF 5.
    programs.add("faults", [programs.openmp(FAULTS, &["-gdwarf-4", "--warpstack-checked"], None)]);
    // At -O2, gdb would break in an unrolled copy of the loop, which five items never reach.
    programs.add("optimised-faults", [programs.openmp(FAULTS, &["-O1", "-g"], None)]);
    let folder = programs.folder.clone();
    let runs: Vec<_> = programs.build(filters)?.into_iter().flat_map(variations).collect();
    if !runs.is_empty() {
        plan::execute(&folder, runs, &[])?;
    }
    if filters.is_empty() {
        let tests = [
            valgrind_sees_an_overrun,
            gdb_stops_in_a_kernel,
            gpu_only_code_is_refused,
            deadlocks_are_located,
            seeds_replay,
            bad_settings_are_named,
        ];
        crate::parallel::map(&tests, |test| test(&folder))?;
        println!("simulator test result: {} passed", tests.len());
    }
    Ok(())
}

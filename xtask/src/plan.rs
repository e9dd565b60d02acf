//! Programs to run on a GPU, and running them, here or on the host that they were packed for.

use crate::report::{self, Report};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use wait_timeout::ChildExt;
use warpstack_cli::{process, progress};

/// The name of this program's copy in a pack.
pub const RUNNER: &str = "run";
const PLAN_FILE: &str = "plan.json";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// What a run is for.
#[derive(Clone, Serialize, Deserialize)]
pub enum Purpose {
    /// It must succeed, and print this.
    Passes(String),
    /// It must fail, and print this once.
    Stops(String),
    /// It prints figures for a column of a table.
    Measures(crate::report::Column),
}

/// One run of a program.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub program: String,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub purpose: Purpose,
    /// The folder of a pack that has its shared libraries.
    pub libraries: PathBuf,
    /// It is stopped after this long.
    pub time_limit: Duration,
}

/// How a run ended.
pub struct Outcome {
    /// `None` if it ran out of time.
    pub succeeded: Option<bool>,
    /// Both of its streams.
    pub output: String,
}

/// This process's search path for libraries, with `first` before it.
fn library_path(first: PathBuf) -> Result<OsString> {
    let inherited = std::env::var_os(LIBRARY_PATH).unwrap_or_default();
    Ok(std::env::join_paths([first].into_iter().chain(std::env::split_paths(&inherited)))?)
}

impl Run {
    pub fn new(program: &str, purpose: Purpose) -> Self {
        Self {
            program: program.into(),
            arguments: Vec::new(),
            environment: Vec::new(),
            purpose,
            libraries: "lib".into(),
            time_limit: Duration::from_secs(30),
        }
    }

    pub fn with_argument(mut self, argument: &str) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn label(&self) -> String {
        let settings: Vec<_> =
            self.environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
        [&settings, std::slice::from_ref(&self.program), &self.arguments].concat().join(" ")
    }

    pub fn execute(&self, folder: &Path) -> Result<Outcome> {
        let log = tempfile::NamedTempFile::new()?;
        let stream = File::options().append(true).open(log.path())?;
        let mut child = Command::new(folder.join(&self.program))
            .args(&self.arguments)
            .envs(self.environment.iter().cloned())
            .env("OMP_TARGET_OFFLOAD", "MANDATORY")
            .env(LIBRARY_PATH, library_path(folder.join(&self.libraries))?)
            .stdout(stream.try_clone()?)
            .stderr(stream)
            .spawn()
            .with_context(|| format!("cannot run {}", self.program))?;
        let status = child.wait_timeout(self.time_limit)?;
        if status.is_none() {
            child.kill()?;
            child.wait()?;
        }
        let output = String::from_utf8_lossy(&fs::read(log.path())?).into_owned();
        Ok(Outcome { succeeded: status.map(|status| status.success()), output })
    }
}

/// Runs the `runs` whose labels contain one of `filters`, with their programs in `folder`.
///
/// Tests run several at a time, and report as they end. Measurements run alone, and end in tables,
/// which also go to `results` in `folder`.
pub fn execute(folder: &Path, mut runs: Vec<Run>, filters: &[String]) -> Result<()> {
    runs.retain(|run| {
        filters.is_empty() || filters.iter().any(|filter| run.label().contains(filter))
    });
    ensure!(!runs.is_empty(), "no program matches {filters:?}");
    let (measurements, tests): (Vec<_>, Vec<_>) =
        runs.into_iter().partition(|run| matches!(run.purpose, Purpose::Measures(_)));
    let verdicts = crate::parallel::map(&tests, |run| test(folder, run))?;
    let failed = verdicts.iter().filter(|&&passed| !passed).count();
    if !tests.is_empty() {
        println!("device test result: {} passed; {failed} failed", tests.len() - failed);
    }
    let mut report = Report::default();
    if !measurements.is_empty() {
        let progress =
            progress::counter(format!("measuring {} runs", measurements.len()), measurements.len());
        for run in progress.wrap_iter(measurements.iter()) {
            report.add(run, &run.execute(folder)?);
        }
        print!("{report}");
        let results = folder.join("results");
        report.write(&results).with_context(|| format!("cannot write {}", results.display()))?;
        println!("\nwrote {} and its charts", results.join(report::PAGE).display());
    }
    ensure!(failed == 0 && report.subjects_are_right(), "warpstack gave a wrong result");
    Ok(())
}

fn test(folder: &Path, run: &Run) -> Result<bool> {
    let Outcome { succeeded, output } = run.execute(folder)?;
    let passed = match &run.purpose {
        Purpose::Passes(text) => succeeded == Some(true) && output.contains(text),
        Purpose::Stops(text) => succeeded == Some(false) && output.matches(text).count() == 1,
        Purpose::Measures(_) => unreachable!("measurements are not tests"),
    };
    let head: String = output.lines().take(6).map(|line| format!("\n    {line}")).collect();
    match (passed, succeeded) {
        (true, _) => println!("test {} ... ok", run.label()),
        (false, None) => println!("test {} ... FAILED: out of time{head}", run.label()),
        (false, _) => println!("test {} ... FAILED{head}", run.label()),
    }
    Ok(passed)
}

/// The shared libraries of `binary` that another host may lack.
fn libraries_of(binary: &Path) -> Result<Vec<PathBuf>> {
    // That host has its own C and C++ libraries, which must match its loader and its driver.
    let line = regex::Regex::new(r"(?m)^\s*\S+ => (/.+) \(0x")?;
    let system = regex::Regex::new(r"/lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|cuda)\.so[^/]*$")?;
    // A plugin has no search path of its own, and its libraries lie beside it.
    let mut ldd = Command::new("ldd");
    ldd.env(LIBRARY_PATH, library_path(binary.with_file_name(""))?);
    let needed = process::output(ldd.arg(binary))?;
    ensure!(!needed.contains("=> not found"), "{} lacks a library:\n{needed}", binary.display());
    let paths = line.captures_iter(&needed).map(|found| found.extract::<1>().1[0]);
    Ok(paths.filter(|path| !system.is_match(path)).map(PathBuf::from).collect())
}

/// Makes `folder`, which holds the programs of `runs`, ready to be copied to another host.
pub fn pack(folder: &Path, mut runs: Vec<Run>) -> Result<()> {
    for run in &mut runs {
        let mut libraries = libraries_of(&folder.join(&run.program))?;
        let name = |library: &Path| library.file_name().unwrap_or_default().to_owned();
        let is_host = |library: &&PathBuf| name(library).to_string_lossy().contains("omptarget");
        if let Some(host) = libraries.iter().find(is_host).cloned() {
            // Each version needs its own `libomp.so.5`, and an old one loads its CUDA plugin later.
            run.libraries.push(name(&host));
            let plugin = host.with_file_name("libomptarget.rtl.cuda.so");
            if plugin.exists() {
                libraries.extend(libraries_of(&plugin)?.into_iter().chain([plugin]));
            }
        }
        let copies = folder.join(&run.libraries);
        fs::create_dir_all(&copies)?;
        for library in libraries.iter().filter(|library| !copies.join(name(library)).exists()) {
            fs::copy(library, copies.join(name(library)))?;
        }
    }
    fs::write(folder.join(PLAN_FILE), serde_json::to_string_pretty(&runs)?)?;
    fs::copy(std::env::current_exe()?, folder.join(RUNNER))?;
    println!("packed: copy {} to a host with a GPU, and start `{RUNNER}` in it", folder.display());
    Ok(())
}

/// Runs the pack that this program is part of.
pub fn execute_pack(filters: &[String]) -> Result<()> {
    let folder = std::env::current_exe()?.with_file_name("");
    execute(&folder, serde_json::from_slice(&fs::read(folder.join(PLAN_FILE))?)?, filters)
}

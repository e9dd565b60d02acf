//! Runs other programs, with errors that name them.

use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

fn name(command: &Command) -> String {
    command.get_program().to_string_lossy().into_owned()
}

/// Runs `command` on this process's streams, and returns how it ended.
pub fn status(command: &mut Command) -> Result<ExitStatus> {
    command.status().with_context(|| format!("cannot run {}", name(command)))
}

/// Runs `command` on this process's streams, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = status(command)?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs `command` and returns its standard output. If it fails, the error holds both its streams.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {}", name(command)))?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(output.status.success(), "{command:?} failed: {}\n{stdout}{stderr}", output.status);
    Ok(stdout.into_owned())
}

/// The file that a compiler or linker with `arguments` writes.
pub fn output_file(arguments: &[OsString]) -> Option<&OsString> {
    arguments.iter().skip_while(|&argument| argument != "-o").nth(1)
}

/// The exit code that passes a child's on. A signal gives the code that a shell would show.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}

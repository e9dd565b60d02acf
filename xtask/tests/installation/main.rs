//! Tests of `target/dist`, which `cargo xtask test` builds first. They need no GPU.

mod amd;
mod archive;
mod build_systems;
mod cargo_install;
mod command;
mod doctor;
mod header;
mod heap_service;
mod like_clang;
mod linked_image;
mod math;
mod optimised_kernels;
mod separate_objects;
mod shipped_code;
mod tools;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;
use warpstack_cli::clang::{self, Clang};
use warpstack_cli::process;

const PLAIN_LOOP: &str = "void scale(int n, float *x) {
#pragma omp target teams distribute parallel for map(x[:n])
  for (int i = 0; i < n; i++) x[i] *= 2;
}
int main(void) {}";

/// What `examples/escaping_local.c` prints.
const EXAMPLE_OUTPUT: &str = "total 22875 on the device, 22875 on the host\n";

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn dist(path: &str) -> PathBuf {
    let path = checkout("target/dist").join(path);
    assert!(path.exists(), "{} is missing; run `cargo xtask dist`", path.display());
    path
}

fn output(command: &mut Command) -> String {
    process::output(command).unwrap()
}

/// Runs `command`, which must fail and name `cause`.
#[track_caller]
fn assert_refuses(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && message.contains(cause),
        "{}: {message}",
        output.status
    );
}

fn llvm(tool: &str) -> Command {
    Clang::preferred().unwrap().tool(tool).unwrap()
}

/// Makes `view` a folder with links to those entries of `folder` whose names are `wanted`.
fn link_entries(folder: &Path, view: &Path, wanted: impl Fn(&str) -> bool) {
    fs::create_dir_all(view).unwrap();
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        if wanted(&entry.file_name().to_string_lossy()) {
            symlink(entry.path(), view.join(entry.file_name())).unwrap();
        }
    }
}

/// A folder to build in. Its name has a space, as users' folders do.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("my project").tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Writes a program that runs the shell's `commands`.
    fn script(&self, name: &str, commands: &str) -> PathBuf {
        let text = self.write("script", &format!("#!/bin/sh\n{commands}\n"));
        // Another program writes what is run: this one's other threads would hold the file open.
        output(Command::new("install").arg(text).arg(self.path(name)));
        self.path(name)
    }

    fn warpstack(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(dist("bin/warpstack"));
        command.current_dir(self.0.path()).env_remove(clang::CHOICE).args(arguments);
        command
    }
}

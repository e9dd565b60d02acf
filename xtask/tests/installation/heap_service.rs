//! How an OpenMP program starts its heap's service, under the real libomptarget on a fake driver.

use crate::{Project, checkout, llvm, output};
use memoffset::offset_of;
use regex::Regex;
use std::collections::BTreeSet;
use std::process::Command;
use warpstack::gpu::Notice;
use warpstack::heap::{Link, Mailbox};
use warpstack_cli::cuda;

const SERVED: &str = "serving GPU 0\nkernel on GPU 0 with 16 granules\n";

/// A project with the fake driver, and with `tests/service/program.c` built by each list of flags.
fn project(builds: &[&[&str]]) -> Project {
    let project = Project::new();
    let include = cuda::find().unwrap().join("include");
    let header = std::fs::read_to_string(include.join("cuda.h")).unwrap();
    let name = Regex::new(r"\bcu[A-Z]\w+").unwrap();
    let names: BTreeSet<_> = name.find_iter(&header).map(|found| found.as_str()).collect();
    let stub = |name| format!("__attribute__((weak)) int {name}(void) {{ return 0; }}\n");
    let stubs = project.write("stubs.c", &names.into_iter().map(stub).collect::<String>());
    let offsets = [
        ("LINK_BYTES", size_of::<Link>()),
        ("LINK_MAILBOX", offset_of!(Link, mailbox)),
        ("LINK_NOTICE", offset_of!(Link, notice)),
        ("NOTICE_POSTED", offset_of!(Notice, posted)),
        ("NOTICE_PRINTED", offset_of!(Notice, printed)),
        ("NOTICE_TEXT", offset_of!(Notice, text)),
        ("MAILBOX_WANTED", offset_of!(Mailbox, wanted)),
        ("MAILBOX_ASKED", offset_of!(Mailbox, asked)),
        ("MAILBOX_ANSWERED", offset_of!(Mailbox, answered)),
        ("MAILBOX_MAPPED", offset_of!(Mailbox, mapped)),
    ];
    let mut clang = llvm("clang");
    clang.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-I"]).arg(include);
    clang.args(offsets.map(|(name, offset)| format!("-D{name}={offset}")));
    clang.arg(checkout("tests/service/fake_driver.c")).arg(stubs);
    output(clang.arg("-o").arg(project.path("libcuda.so.1")));
    std::os::unix::fs::symlink("libcuda.so.1", project.path("libcuda.so")).unwrap();
    for flags in builds {
        let mut cc = project.warpstack(["cc", "-O1", "--offload-arch=sm_90"]);
        output(cc.arg(checkout("tests/service/program.c")).args(*flags));
    }
    project
}

fn program(project: &Project, steps: &str) -> Command {
    let mut command = Command::new("timeout");
    command
        .arg("60")
        .arg(project.path("a.out"))
        .arg(steps)
        .env("LD_LIBRARY_PATH", project.path(""));
    command.env("OMP_TARGET_OFFLOAD", "MANDATORY");
    command
}

fn errors(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn each_gpu_and_image_is_served_from_its_first_launch_and_yields_to_the_programs_data() {
    let project = project(&[
        &["-DLIBRARY", "-shared", "-fPIC", "-o", "libsecond.so"],
        &["-Wl,--no-as-needed", "-L.", "-lsecond"],
    ]);
    let run = |steps| output(&mut program(&project, steps));
    assert_eq!(run("ar"), "allocated\n");
    assert_eq!(run("01"), SERVED.to_owned() + &SERVED.replace("GPU 0", "GPU 1"));
    assert_eq!(run("0l"), SERVED.repeat(2));
    assert_eq!(run("0f"), format!("{SERVED}child\n"));
    let trimmed = format!("{SERVED}upkeep on GPU 0\n");
    assert_eq!(run("0r"), trimmed);
    assert_eq!(run("0a"), format!("{trimmed}allocated\n"));
    assert_eq!(run("0m"), format!("{trimmed}mapped\n"));
    assert_eq!(run("0k"), format!("{trimmed}kernel on GPU 0 with 16 granules\n"));

    let mut limited = program(&project, "0");
    limited.env("WARPSTACK_HEAP_LIMIT", "200 MiB").env("LIBOMPTARGET_HEAP_SIZE", "1073741824");
    assert_eq!(output(&mut limited), SERVED.replace("16", "2"));
    let (succeeded, message) = errors(program(&project, "").env("WARPSTACK_HEAP_LIMIT", "plenty"));
    assert!(!succeeded && message.contains("WARPSTACK_HEAP_LIMIT is \"plenty\""), "{message}");
    let mut stopping = program(&project, "0");
    let (_, stop) = errors(stopping.env("FAKE_STOP", "no way on"));
    assert_eq!(stop, "warpstack: error: team 0, thread 0: no way on\n");
    let (succeeded, message) = errors(stopping.env("FAKE_OLD_DRIVER", "1"));
    assert!(succeeded && message.contains("cannot grow beyond 48.0 MiB: cuMem"), "{message}");
    assert!(message.ends_with(&stop), "{message}");
}

#[test]
fn a_program_that_cannot_reach_the_heap_is_not_served() {
    for flag in ["-DNO_HEAP", "--warpstack-heap=vendor"] {
        let printed = output(&mut program(&project(&[&[flag]]), "0r"));
        assert_eq!(printed, "kernel on GPU 0 with 0 granules\n", "{flag}");
    }
}

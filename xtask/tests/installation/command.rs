//! The `warpstack` command, as a user meets it.

use crate::{Project, checkout, output};
use std::process::Command;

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

#[test]
fn bad_input_is_refused_by_name() {
    let project = Project::new();
    project.write("broken.c", "int main(void) { return missing; }");
    assert_refuses(
        &mut project.warpstack(["cc", "--warpstack-heap=fast", "a.c"]),
        "slab, no-reclaim or vendor",
    );
    assert_refuses(
        &mut project.warpstack(["cc", "--warpstack-cheked", "a.c"]),
        "--warpstack-cheked",
    );
    assert_refuses(
        project.warpstack(["cc", "a.c"]).env("WARPSTACK_CLANG", "no such clang"),
        "WARPSTACK_CLANG",
    );
    assert_refuses(project.warpstack(["cc", "a.c"]).env("WARPSTACK_CLANG", "cc"), "is not clang");
    assert_refuses(
        &mut project.warpstack(["cc", "--offload-arch=sm_90", "broken.c"]),
        "undeclared identifier",
    );
}

#[test]
fn questions_for_clang_reach_it() {
    let project = Project::new();
    assert!(output(&mut project.warpstack(["cc", "--version"])).contains("clang version"));
    assert!(output(&mut project.warpstack(["c++", "--help"])).contains("--offload-arch"));
}

#[test]
fn compiling_and_linking_apart_gives_no_warning_and_a_program_that_starts() {
    let project = Project::new();
    let flags = ["cc", "-O2", "-Werror", "--offload-arch=sm_90"];
    output(
        project
            .warpstack(flags)
            .arg("-c")
            .arg(checkout("examples/escaping_local.c"))
            .args(["-o", "my $file.o"]),
    );
    output(project.warpstack(flags).args(["my $file.o", "-o", "my program"]));
    let printed =
        output(Command::new(project.path("my program")).env("OMP_TARGET_OFFLOAD", "DISABLED"));
    assert_eq!(printed, "total 22875 on the host, 22875 on the host\n");
}

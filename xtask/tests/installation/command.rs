//! The `warpstack` command, as a user meets it.

use crate::{Project, assert_refuses, checkout, dist, output};
use std::fs;
use std::process::Command;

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
fn gpus_that_cannot_be_served_are_refused_by_name() {
    for (flags, cause) in [
        (&["--offload-arch=sm_61"][..], "needs sm_70 or later, not sm_61"),
        (&["--offload-arch=sm_90,gfx90a"], "not for sm_90 and gfx90a"),
        (&["--offload-arch=gfx90a", "--warpstack-heap=vendor"], "AMD GPUs lack"),
        (&["--offload-arch=gfx1100", "-mwavefrontsize64"], "cannot be used on gfx1100"),
    ] {
        assert_refuses(Project::new().warpstack(["cc", "a.c"]).args(flags), cause);
    }
}

/// Each of these is refused before it would run, so a script that gives its version stands in for it.
#[test]
fn compilers_that_cannot_be_served_are_refused_with_a_remedy() {
    for (version, gpu, remedy) in [
        (18, "sm_90", "works with clang 19 to 23 and 8 to 12"),
        (24, "sm_90", "works with clang 19 to 23 and 8 to 12"),
        (20, "sm_90", "too new for clang 20; build with `cargo xtask dist --clang 20`"),
        (21, "gfx90a", "too new for clang 21; AMD GPUs need clang 22"),
        (23, "sm_90", "install LLVM 23's and name its folder in WARPSTACK_HOST_LIBRARY"),
    ] {
        let project = Project::new();
        // An installation with only the bitcode that every one has, and AMD's.
        for file in ["bin/warpstack", "lib/libompdevice.a", "lib/amdgpu/libompdevice.a"] {
            fs::create_dir_all(project.path(file).parent().unwrap()).unwrap();
            output(Command::new("cp").arg(dist(file)).arg(project.path(file)));
        }
        project.script("bin/clang", &format!("echo clang version {version}.1"));
        let mut command = Command::new(project.path("bin/warpstack"));
        command.args(["cc", "a.c", &format!("--offload-arch={gpu}")]);
        assert_refuses(command.env("WARPSTACK_CLANG", project.path("bin/clang")), remedy);
    }
    assert_refuses(
        Project::new()
            .warpstack(["cc", "a.c", "--offload-arch=sm_90"])
            .env("WARPSTACK_HOST_LIBRARY", "."),
        "which has no libomptarget.so",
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

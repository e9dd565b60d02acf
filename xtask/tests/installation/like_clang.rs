//! `warpstack cc` behaves as clang does.

use crate::{Project, assert_refuses, checkout, llvm, output};
use std::fs;
use std::process::Command;
use warpstack_cli::clang::Clang;
use warpstack_cli::compile;

const GPU: &str = "--offload-arch=sm_90";

/// A project with the sources of `examples/build-systems`.
fn primes() -> Project {
    let project = Project::new();
    for file in ["main.c", "primes.c", "primes.h"] {
        fs::copy(checkout("examples/build-systems").join(file), project.path(file)).unwrap();
    }
    project
}

/// What `warpstack cc` prints for `arguments`. It must give no warning.
fn quietly(project: &Project, arguments: &[&str]) -> String {
    let mut cc = project.warpstack(["cc"]);
    let ended = cc.args(arguments).output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{arguments:?}: {ended:?}");
    String::from_utf8(ended.stdout).unwrap()
}

/// The commands that clang would run for `arguments`.
fn steps(project: &Project, arguments: &[&str]) -> String {
    let ended = project.warpstack(["cc", "-###"]).args(arguments).output().unwrap();
    assert!(ended.status.success(), "{ended:?}");
    String::from_utf8(ended.stderr).unwrap()
}

#[test]
fn the_preprocessor_runs_with_or_without_a_gpu() {
    let project = primes();
    project.write("version.c", "version _OPENMP");
    for device in [GPU, "--simulate", "-O2"] {
        assert!(quietly(&project, &[device, "-E", "-P", "version.c"]).contains("version 20"));
        assert_eq!(quietly(&project, &[device, "-MM", "main.c"]), "main.o: main.c primes.h\n");
        assert!(quietly(&project, &[device, "-M", "main.c"]).contains("stdio.h"));
    }
    quietly(&project, &[GPU, "-MMD", "-c", "main.c"]);
    let rule = fs::read_to_string(project.path("main.d")).unwrap();
    assert!(rule.starts_with("main.o: main.c") && rule.contains("primes.h"), "{rule}");
}

#[test]
fn questions_get_clangs_own_answers() {
    for question in [&["--version"][..], &["-I", "here", "--version"], &["-print-resource-dir"]] {
        let clang = warpstack_cli::clang::Clang::preferred().unwrap().path;
        assert_eq!(quietly(&Project::new(), question), output(Command::new(clang).args(question)));
    }
}

#[test]
fn response_files_choose_the_gpu_the_level_and_the_runtime() {
    let project = primes();
    project.write("my flags", "'-O3' @inner\n-D\"TEXT=a b\"");
    project.write("inner", "--offload-arch=gfx90a");
    let planned = steps(&project, &["@my flags", "main.c"]);
    for part in ["lib/amdgpu/libompdevice.a", "passes=forceattrs,lto<O3>", "\"TEXT=a b\""] {
        assert!(planned.contains(part), "{part}: {planned}");
    }
    project.write("inner", "--simulate -O0");
    assert!(steps(&project, &["@my flags", "main.c"]).contains("libwarpstack-sim-image.a"));
    project.write("inner", "--offload-arch=sm_80 -O0");
    assert!(steps(&project, &["@my flags", "main.c"]).contains("passes=forceattrs,lto<O0>"));
    project.write("inner", "--offload-arch=sm_61");
    assert_refuses(&mut project.warpstack(["cc", "@my flags", "main.c"]), "not sm_61");
    project.write("inner", "@inner");
    assert_refuses(&mut project.warpstack(["cc", "@inner"]), "includes itself");
    assert_refuses(&mut project.warpstack(["cc", "@absent"]), "@absent");
}

#[test]
fn a_response_file_may_be_longer_than_a_command_can_be() {
    let project = Project::new();
    // Linux takes at most 128 KiB in one argument.
    let word = "x".repeat(200_000);
    project.write("flags", &format!("'-DTEXT={word} \"y\"'"));
    project.write("text.c", "TEXT");
    assert_eq!(quietly(&project, &["@flags", "-E", "-P", "text.c"]).trim(), word + " \"y\"");
}

#[test]
fn a_flag_for_the_linker_is_not_taken_for_clangs() {
    let planned = steps(&primes(), &[GPU, "-O3", "main.c", "-Xlinker", "-E", "-Xlinker", "-O1"]);
    assert!(planned.contains("libompdevice.a") && planned.contains("lto<O3>"), "{planned}");
}

#[test]
fn a_shared_library_and_its_program_each_have_kernels_and_debug_information() {
    let project = primes();
    project.write(
        "both.c",
        r#"#include "primes.h"
        int main(void) {
          int count = count_primes(100);
          #pragma omp target map(count)
          count++;
          return count;
        }"#,
    );
    for device in [GPU, "--simulate"] {
        let cc = |rest: &[&str]| quietly(&project, &[&[device, "-O0", "-g"], rest].concat());
        cc(&["-fPIC", "-c", "primes.c"]);
        cc(&["-shared", "primes.o", "-o", "libprimes.so"]);
        cc(&["both.c", "-L.", "-lprimes", "-Wl,-rpath,$ORIGIN", "-o", "app"]);
        let strings = output(llvm("llvm-readelf").arg("-p.debug_str").arg(project.path("app")));
        assert!(strings.contains("both.c"), "{strings}");
    }
    assert_eq!(Command::new(project.path("app")).status().unwrap().code(), Some(25 + 1));
}

#[test]
fn the_hosts_debug_information_can_be_split() {
    for device in [GPU, "--simulate"] {
        let project = primes();
        let flags = ["cc", device, "-g", "-gsplit-dwarf", "main.c", "primes.c", "-o", "app"];
        output(&mut project.warpstack(flags));
        assert!(project.path("app").exists() && project.path("app-main.dwo").exists());
    }
}

#[test]
fn a_library_may_be_the_only_input() {
    let (project, example) = (Project::new(), checkout("examples/escaping_local.c"));
    output(project.warpstack(["cc", "--simulate", "-c", "-o", "main.o"]).arg(example));
    let [library, object] = ["libmain.a", "main.o"].map(|name| project.path(name));
    output(crate::llvm("llvm-ar").arg("rcs").arg(library).arg(object));
    output(&mut project.warpstack(["cc", "--simulate", "-L.", "-lmain"]));
    assert_eq!(output(&mut Command::new(project.path("a.out"))), crate::EXAMPLE_OUTPUT);
}

#[test]
fn a_program_starts_with_another_openmp_runtime_on_the_library_path() {
    let project = Project::new();
    let own = compile::host_library(&Clang::preferred().unwrap()).unwrap().join("libomp.so");
    fs::copy(own, project.path("libomp.so")).unwrap();
    let example = checkout("examples/escaping_local.c");
    for device in [GPU, "--simulate"] {
        output(project.warpstack(["cc", device]).arg(&example));
        let mut program = Command::new(project.path("a.out"));
        program.env("LD_LIBRARY_PATH", project.path("")).env("CUDA_VISIBLE_DEVICES", "");
        let printed = output(&mut program);
        assert!(printed.ends_with("22875 on the host\n"), "{device}: {printed}");
    }
}

#[test]
fn exit_codes_pass_through() {
    for (ending, code) in [("exit 42", 42), ("kill -TERM $$", 128 + 15)] {
        let project = Project::new();
        let script = format!("[ $1 = --version ] && echo clang version 22.1 || {ending}");
        let mut cc = project.warpstack(["cc", "--simulate", "-c", "a.c"]);
        cc.env("WARPSTACK_CLANG", project.script("clang", &script));
        assert_eq!(cc.status().unwrap().code(), Some(code));
    }
}

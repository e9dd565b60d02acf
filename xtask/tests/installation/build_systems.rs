//! Each way into an existing build, on `examples/build-systems` with the unpacked archive.

use crate::archive::UNPACKED;
use crate::{Project, assert_refuses, checkout, output, tools};
use std::fs;
use std::process::Command;

const PRINTED: &str = "168 primes below 1000\n";
const GPU: &str = "--offload-arch=sm_90";
const CONFIGURE: &str = r#"CC="$(warpstack path clang)" cmake -B build"#;

/// A shell that runs `script` in a copy of the example that is in `project`.
fn in_example(project: &Project, script: &str) -> Command {
    for file in fs::read_dir(checkout("examples/build-systems")).unwrap().map(Result::unwrap) {
        if file.file_type().unwrap().is_file() {
            fs::copy(file.path(), project.0.path().join(file.file_name())).unwrap();
        }
    }
    tools::shell(&UNPACKED.join("bin"), &project.path(""), script)
}

/// Checks that `script`, with the flag for the device in `$1`, builds `app` with warpstack in it.
#[track_caller]
fn assert_builds(script: &str) {
    let project = Project::new();
    output(in_example(&project, script).arg("--simulate"));
    assert_eq!(output(&mut Command::new(project.path("app"))), PRINTED);

    let project = Project::new();
    output(in_example(&project, script).arg(GPU));
    let program = String::from_utf8_lossy(&fs::read(project.path("app")).unwrap()).into_owned();
    assert!(program.contains("sm_90") && program.contains("9warpstack4heap"));
}

#[test]
fn make_takes_the_command_as_its_compiler() {
    assert_builds(r#"make CC="warpstack cc $1""#);
}

#[test]
fn make_takes_the_flags() {
    assert_builds(r#"make -f flags.mk GPU="$1""#);
}

#[test]
fn make_takes_the_pkg_config_package() {
    assert_builds(
        r#"warpstack pkg-config "my packages" "$1" -O2
        PKG_CONFIG_PATH="$PWD/my packages" make -f pkg-config.mk"#,
    );
}

#[test]
fn cmake_finds_the_package_and_links_a_static_library() {
    assert_builds(&format!(
        r#"{CONFIGURE} -DCMAKE_BUILD_TYPE=Release -DWARPSTACK_FLAGS="$1"
        cmake --build build; cp build/app ."#
    ));
}

#[test]
fn cmake_links_a_shared_library_with_no_build_type() {
    let script = format!(
        "{{ {CONFIGURE} -DBUILD_SHARED_LIBS=ON -DWARPSTACK_FLAGS=--simulate; cmake --build build; }} >&2
        test -e build/libprimes.so; build/app"
    );
    assert_eq!(output(&mut in_example(&Project::new(), &script)), PRINTED);
}

#[test]
fn cmake_names_a_wrong_compiler_or_flag() {
    assert_refuses(&mut in_example(&Project::new(), "CC=gcc cmake -B build"), "needs clang");
    let script = format!("{CONFIGURE} -DWARPSTACK_FLAGS=--warpstack-heap=fast");
    assert_refuses(&mut in_example(&Project::new(), &script), "no-reclaim");
}

#[test]
fn the_printed_flags_give_clang_the_same_work_as_the_command() {
    // A shell reads this path, and the flags, with no help.
    let flags = r#"eval "set -- $(warpstack flags "$@")"; "$(warpstack path clang)" "$@""#;
    let temporary = regex::Regex::new(r"-[0-9a-f]{6}\b|-cuid=\w+").unwrap();
    for device in [GPU, "--simulate"] {
        let steps = |script| {
            let mut shell = tools::shell(&UNPACKED.join("bin"), &checkout("examples"), script);
            let arguments = ["-###", "-O3", device, "-DTEXT=\"it's $HOME\"", "escaping_local.c"];
            let ended = shell.args(arguments).output().unwrap();
            assert!(ended.status.success(), "{ended:?}");
            temporary.replace_all(&String::from_utf8_lossy(&ended.stderr), "").into_owned()
        };
        assert_eq!(steps(flags), steps(r#"warpstack cc "$@""#));
    }
}

#[test]
fn flags_for_compiling_name_no_library_wherever_they_are_asked_for() {
    for question in [["flags", "--cflags", GPU], ["flags", GPU, "--cflags"]] {
        let flags = output(&mut Project::new().warpstack(question));
        assert!(flags.contains(GPU) && !flags.contains("cflags"), "{flags}");
        assert!(!flags.contains("libompdevice.a") && !flags.contains("libwarpstack.a"), "{flags}");
    }
}

#[test]
fn flags_need_quotes_only_for_a_users_paths() {
    let flags = output(&mut Project::new().warpstack(["flags", GPU]));
    let quoted = flags.split('\'').skip(1).step_by(2);
    assert!(quoted.into_iter().all(|word| word.contains('/')), "{flags}");
    assert_refuses(&mut Project::new().warpstack(["flags", "--cuda-path=/a"]), "CUDA_HOME");
}

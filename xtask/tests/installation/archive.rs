//! The archive that `cargo xtask dist` writes, unpacked as a user would.

use crate::{Project, checkout, output};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// An installation that is not where it was built, and has a space in its path.
pub static UNPACKED: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = format!("warpstack-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let folder = checkout("target").canonicalize().unwrap().join("unpacked archive");
    _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    let archive = checkout("target").join(format!("{name}.tar.gz"));
    output(Command::new("tar").current_dir(&folder).arg("-xf").arg(archive));
    folder.join(name)
});

#[test]
fn the_archive_builds_and_runs_a_program_without_rust_or_the_checkout() {
    let project = Project::new();
    output(Command::new("cp").arg("-a").arg(&*UNPACKED).arg(project.path("moved")));
    fs::copy(checkout("examples/escaping_local.c"), project.path("app.c")).unwrap();
    // What clang runs of the system is all that is on the PATH.
    fs::create_dir(project.path("bin")).unwrap();
    std::os::unix::fs::symlink(which::which("ld").unwrap(), project.path("bin/ld")).unwrap();
    let checkout = checkout("").canonicalize().unwrap();
    for device in ["--offload-arch=sm_90", "--simulate"] {
        let mut cc = Command::new(project.path("moved/bin/warpstack"));
        cc.current_dir(project.path("")).env("PATH", project.path("bin"));
        cc.env("CUDA_HOME", warpstack_cli::cuda::find().unwrap());
        let built = cc.args(["cc", "-v", "-O2", device, "app.c", "-o", "app"]).output().unwrap();
        let steps = String::from_utf8_lossy(&built.stderr);
        assert!(built.status.success() && steps.contains("moved/lib"), "{steps}");
        assert!(!steps.contains(&format!("{}/", checkout.display())), "{steps}");
    }
    assert_eq!(output(&mut Command::new(project.path("app"))), crate::EXAMPLE_OUTPUT);
    let absolute_links = ["-type", "l", "-lname", "/*"];
    assert_eq!(output(Command::new("find").arg(&*UNPACKED).args(absolute_links)), "");
}

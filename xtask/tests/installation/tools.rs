//! The build tools that users have, installed for these tests where the system lacks them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use warpstack_cli::setup;

const FOLDER: &str = "build-tools";
/// Each program, and its Debian package.
const PROGRAMS: [(&str, &str); 4] =
    [("cmake", "cmake"), ("git", "git"), ("make", "make"), ("pkg-config", "pkgconf")];

/// The root under which the missing programs are unpacked.
static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = setup::tools_folder().unwrap().join(FOLDER);
    let missing = PROGRAMS.into_iter().filter(|(program, _)| which::which(program).is_err());
    if missing.clone().any(|(program, _)| !root.join("usr/bin").join(program).exists()) {
        let packages: Vec<_> = missing.map(|(_, package)| package.to_owned()).collect();
        setup::unpack_debian(FOLDER, &packages)
            .unwrap_or_else(|error| panic!("install {packages:?} yourself: {error:#}"));
    }
    root
});

/// A `PATH` with `first`, then this process's folders, and then the unpacked programs.
fn search_path(first: &Path) -> OsString {
    let inherited = std::env::var_os("PATH").unwrap();
    let folders = [first.into()].into_iter().chain(std::env::split_paths(&inherited));
    std::env::join_paths(folders.chain([ROOT.join("usr/bin")])).unwrap()
}

/// A shell that runs `script` in `folder`, with the tools and the programs in `bin` at hand.
pub fn shell(bin: &Path, folder: &Path, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.current_dir(folder).env("PATH", search_path(bin));
    shell.env("LD_LIBRARY_PATH", setup::library_path(&ROOT).unwrap());
    shell.env_remove(warpstack_cli::clang::CHOICE).args(["-ec", script, "sh"]);
    shell
}

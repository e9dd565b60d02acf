//! `cargo install --git`, from a repository that is then deleted.

use crate::{Project, checkout, link_entries, output, tools};
use std::{env, fs};
use warpstack_cli::{installation, setup};

#[test]
fn an_installed_command_builds_its_runtime_and_runs_a_program_without_the_checkout() {
    let project = Project::new();
    // The user's downloads are shared, and nothing is left in the user's folders.
    let [cargo_home, data] = ["cargo", "data"].map(|name| project.path(name));
    let downloads = ["registry", "config", "config.toml"];
    let default = || env::home_dir().unwrap().join(".cargo");
    let users = env::var_os("CARGO_HOME").map_or_else(default, Into::into);
    link_entries(&users, &cargo_home, |name| downloads.contains(&name));
    link_entries(&setup::tools_folder().unwrap(), &data.join("warpstack"), |name| {
        !name.starts_with(installation::BUILT_BY_SETUP)
    });
    fs::copy(checkout("examples/escaping_local.c"), project.path("app.c")).unwrap();
    let shell = |script| {
        let mut shell = tools::shell(&cargo_home.join("bin"), &project.path(""), script);
        shell.env("CARGO_HOME", &cargo_home).env("XDG_DATA_HOME", &data);
        // The two builds then compile the libraries that they share only once.
        shell.env("CARGO_BUILD_BUILD_DIR", project.path("build")).env("CARGO_INCREMENTAL", "0");
        shell.env("CARGO_PROFILE_DEV_DEBUG", "false").env_remove("CARGO_TARGET_DIR");
        shell
    };
    let install = r#"
        git init --quiet repository
        git -C "$1" --git-dir="$PWD/repository/.git" --work-tree=. add .
        git -C repository -c user.name=test -c user.email=test commit --quiet --no-gpg-sign -m test
        cargo install --debug --locked --git "file://$PWD/repository" warpstack-cli
        rm -rf repository cargo/git"#;
    output(shell(install).arg(checkout("")));
    crate::assert_refuses(&mut shell("warpstack cc --simulate app.c"), "Run `warpstack setup`");
    output(&mut shell("warpstack setup --default-only"));
    output(&mut shell("warpstack cc -O2 --offload-arch=sm_90 app.c -o for-gpu"));
    let printed = output(&mut shell("warpstack cc -O2 --simulate app.c -o app; ./app"));
    assert_eq!(printed, crate::EXAMPLE_OUTPUT);
    let mut checked = shell("warpstack cc --simulate --warpstack-checked app.c");
    crate::assert_refuses(&mut checked, "build it with `warpstack setup`");
}

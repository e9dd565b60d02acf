//! `warpstack doctor`, on machines with and without what it looks for.

use crate::Project;
use regex::Regex;

/// Checks the report where `nvidia-smi` is `script`, and each variable of `settings` is set.
#[track_caller]
fn assert_reports(script: &str, settings: &[(&str, &str)], succeeds: bool, lines: &[&str]) {
    let project = Project::new();
    project.script("nvidia-smi", script);
    let path = format!("{}:{}", project.path("").display(), std::env::var("PATH").unwrap());
    let mut doctor = project.warpstack(["doctor"]);
    let ended = doctor.env("PATH", path).envs(settings.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&ended.stdout);
    assert_eq!(ended.status.success(), succeeds, "{report}");
    for line in lines {
        assert!(Regex::new(&format!("(?m)^{line}")).unwrap().is_match(&report), "{line}: {report}");
    }
}

#[test]
fn without_a_gpu_the_kernel_runs_on_the_simulator() {
    let lines = [
        "ok +clang +22 at /",
        "ok +host library +/",
        r"ok +CUDA tools +1\d\.\d+ in /",
        r"ok +C\+\+ library",
        "none +driver .*install",
        "ok +link ",
        "ok +kernel .*on the simulator",
    ];
    assert_reports("exit 9", &[], true, &lines);
}

#[test]
fn a_gpu_that_cannot_run_the_kernel_is_a_problem() {
    let driver = "case $1 in *cap) echo 8.0;; *version) echo 1.2;; *) echo Paper GPU;; esac";
    let lines = ["ok +driver +1.2", r"ok +GPU +Paper GPU \(sm_80\)", "PROBLEM +kernel .*driver"];
    assert_reports(driver, &[("CUDA_VISIBLE_DEVICES", "")], false, &lines);
}

#[test]
fn a_missing_tool_comes_with_its_fix_and_the_rest_is_still_reported() {
    let lines = ["PROBLEM +clang +WARPSTACK_CLANG is", "ok +CUDA tools"];
    assert_reports("exit 9", &[("WARPSTACK_CLANG", "absent")], false, &lines);
    let lines = ["PROBLEM +host library .*no libomptarget.so"];
    assert_reports("exit 9", &[("WARPSTACK_HOST_LIBRARY", ".")], false, &lines);
}

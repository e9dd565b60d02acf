//! Images whose code is assembled apart from the runtime's, as with `-fno-offload-lto`.

use crate::{Project, checkout, link_entries};
use regex::Regex;
use std::collections::{HashMap, HashSet};
use warpstack_cli::cuda;
use warpstack_cli::stand_in::REGISTER_LIMIT;

/// The highest register that `malloc`, `free` or anything that they call has, in a link with `flags`.
fn highest_allocator_register(project: &Project, flags: &[&str]) -> u32 {
    let source = checkout("benches/openmp/list_across_kernels.c");
    project.link(&[source], &[&["-fno-offload-lto"], flags].concat());
    let listing = project.machine_code();
    let functions: HashMap<_, _> =
        listing.split("\n.text.").filter_map(|text| text.split_once(":\n")).collect();
    let [register, call] = [r"\bR(\d+)", r"CALL\S* `\((\w+)\)"].map(|it| Regex::new(it).unwrap());
    let (mut pending, mut seen, mut highest) = (vec!["malloc", "free"], HashSet::new(), 0);
    while let Some(name) = pending.pop() {
        // That one is the driver's.
        if name != "__assertfail" && seen.insert(name) {
            let operands = |pattern: &Regex| {
                let found = pattern.captures_iter(functions[name]);
                found.map(|found| found.extract::<1>().1[0]).collect::<Vec<_>>()
            };
            pending.extend(operands(&call));
            let numbers = operands(&register).into_iter().map(|number| number.parse().unwrap());
            highest = numbers.fold(highest, u32::max);
        }
    }
    highest
}

/// `ptxas` lets their callers keep values in the later registers.
#[test]
fn malloc_and_free_stay_within_the_registers_that_the_drivers_would() {
    for flags in [&["-O2"][..], &["-O0", "--warpstack-checked"]] {
        assert!(highest_allocator_register(&Project::new(), flags) < REGISTER_LIMIT, "{flags:?}");
    }
}

#[test]
fn they_do_so_with_a_ptxas_that_cannot_limit_one_function() {
    let (project, real) = (Project::new(), cuda::find().unwrap());
    link_entries(&real, &project.path("cuda"), |name| name != "bin");
    link_entries(&real.join("bin"), &project.path("cuda/bin"), |name| name != "ptxas");
    std::os::unix::fs::symlink(real.join("bin/ptxas"), project.path("cuda/bin/ptxas.real"))
        .unwrap();
    let old = r#"[ "$1" = --version ] && echo release 12.4 || exec "$0.real" "$@""#;
    project.script("cuda/bin/ptxas", old);
    let flag = format!("--cuda-path={}", project.path("cuda").display());
    assert!(highest_allocator_register(&project, &[&flag]) < REGISTER_LIMIT);
}

//! The benchmark of OpenMP's constructs, beside LLVM's runtime.

use crate::bench::{llvm_runtime, measures, peer_clang};
use crate::programs::Programs;
use crate::report::Role;
use crate::workspace;
use anyhow::Result;

/// Each program's name, and its cases in the terms of `benches/constructs.c`.
const PROGRAMS: [(&str, &str); 9] = [
    ("plain", "ONE(empty_region),ONE(stencil)"),
    ("fork_join", "BOTH(fork_join)"),
    ("barrier", "BOTH(barrier)"),
    ("loops", "BOTH(dynamic_loop),ONE(dynamic_combined),BOTH(guided_loop)"),
    (NOT_ON_LLVM, "BOTH(critical)"),
    ("lock", "BOTH(lock)"),
    ("team_reduction", "BOTH(team_reduction)"),
    ("grid_reduction", "BOTH(grid_reduction),ONE(grid_reduction_rows)"),
    ("nested_region", "BOTH(nested_region)"),
];
/// LLVM 19's runtime does not link a `critical` region.
const NOT_ON_LLVM: &str = "critical";

/// Adds the programs, with both runtimes.
pub fn add(programs: &mut Programs) -> Result<()> {
    let source = workspace::root().join("benches/constructs.c");
    let clang = peer_clang()?;
    for (name, cases) in PROGRAMS {
        let cases = format!("-DCASES={cases}");
        let column = |heading, role| measures("OpenMP constructs (µs)", heading, role, name);
        let ours = programs.openmp(&source, &["-O2", &cases], Some(&clang));
        programs.add_run(&format!("construct-{name}"), ours, column("warpstack", Role::Subject));
        if name != NOT_ON_LLVM {
            let mut peer = llvm_runtime(programs, &source)?;
            peer.arg(cases);
            programs.add_run(&format!("construct-{name}-llvm"), peer, column("LLVM", Role::Rival));
        }
    }
    Ok(())
}

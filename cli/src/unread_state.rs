//! Removes from a kernel's PTX the stores to OpenMP state that it never reads.
//!
//! LLVM removes them only if no kernel of the program reads that state, because it does not know
//! that shared memory ends with its kernel. Left in, they make a plain loop reserve the memory.

use crate::ptx::{self, Functions, words};
use std::collections::HashSet;

const AREAS: [&str; 3] = ["warpstack_contexts_area", "warpstack_team_area", "warpstack_loops_area"];
/// The instructions that only make one address from another.
const ARITHMETIC: [&str; 5] = ["mov.", "add.", "mad.", "cvt.", "cvta."];

/// The lines of `body` that lead to nothing but stores to `area`, if no other line uses the area.
fn only_stores<'a>(body: &'a str, area: &'a str) -> Option<HashSet<&'a str>> {
    let (mut addresses, mut lines) = (HashSet::from([area]), HashSet::new());
    loop {
        let known = addresses.len();
        for line in body.lines() {
            if !words(line).any(|word| addresses.contains(word)) {
                continue;
            }
            let instruction = line.trim_start();
            if instruction.starts_with("st.shared.") {
                let (_, value) = instruction.split_once(']')?;
                words(value).all(|word| !addresses.contains(word)).then_some(())?;
            } else {
                ARITHMETIC.iter().find(|&start| instruction.starts_with(start))?;
                // A register that is set twice may hold some other address.
                let result = words(line).nth(1).filter(|_| !instruction.contains('{'))?;
                (addresses.insert(result) || lines.contains(line)).then_some(())?;
            }
            lines.insert(line);
        }
        if addresses.len() == known {
            let sets = |line: &&str| words(line).nth(1).is_some_and(|set| addresses.contains(set));
            return body.lines().filter(sets).all(|line| lines.contains(line)).then_some(lines);
        }
    }
}

/// `program` without those stores.
pub fn remove(program: &str) -> String {
    let functions = Functions::of(program);
    ptx::change_kernels(program, |body| {
        let unread = AREAS.iter().filter_map(|area| {
            only_stores(body, area)
                .filter(|_| ptx::is_whole(body) && !functions.may_reach(body, area))
        });
        let dead: HashSet<_> = unread.flatten().collect();
        body.lines().filter(|line| !dead.contains(line)).collect::<Vec<_>>().join("\n")
    })
}

#[test]
fn stores_go_only_if_nothing_that_the_kernel_can_run_reads_them() {
    let stores = "\tmov.b64 %rd1, warpstack_team_area;\n\tadd.s64 %rd2, %rd1, %rd9;\n\
        \tst.shared.b32 [%rd2+4], 7;\n";
    let program = |stores: &str, rest: &str| {
        format!(
            ".func quiet()\n{{\n\tcall.uni vprintf, (p);\n}}\n.func far()\n{{\n\tcall.uni reader, ();\n}}\n\
            .func reader()\n{{\n\tld.shared.b32 %r1, [warpstack_team_area];\n}}\n\
            .weak .entry kernel()\n{{\n{stores}\t{rest}\n}}\n"
        )
    };
    for harmless in ["st.shared.b32 [%rd20], 1;", "call.uni (retval0), quiet, (param0);"] {
        assert_eq!(remove(&program(stores, harmless)), program("", harmless));
    }
    let uses = [
        "ld.shared.b32 %r1, [%rd2];",
        "st.shared.b64 [%rd7], %rd1;",
        "mov.b64 %rd2, %rd7;",
        "ld.param.b64 %rd2, [other];",
        "call.uni far, ();",
        "call.uni elsewhere, ();",
        "call (retval0), %rd5, (), prototype_1;",
    ];
    for used in uses {
        assert_eq!(remove(&program(stores, used)), program(stores, used));
    }
}

//! Tells LLVM that only its own thread touches a thread's OpenMP context.
//!
//! LLVM takes a barrier or an atomic to change all memory, and would load the context again after
//! each. With the two kinds of access in separate alias classes, it forwards the stored value
//! instead, and the runtime's tests of level and team size fold away.

use regex::{Captures, Regex};
use std::collections::HashSet;

/// Two sibling types under a root of their own, so that they say nothing about other accesses.
const TYPES: &str = r#"
!900000 = !{!"warpstack"}
!900001 = !{!"context", !900000, i64 0}
!900002 = !{!900001, !900001, i64 0}
!900003 = !{!"synchronisation", !900000, i64 0}
!900004 = !{!900003, !900003, i64 0}
"#;

/// Marks the accesses in the runtime's optimised `ir`. One that is missed is only slower.
pub fn mark_private(ir: &str) -> String {
    let pattern = |text| Regex::new(text).expect("the pattern is valid");
    let function = pattern(r"(?ms)^define .*?^\}");
    let address = pattern(r"(?m)^  (%\S+) = getelementptr .*@warpstack_contexts_area");
    let access = pattern(r"(?m)^  (?:%\S+ = load i32|store i32 \S+), ptr (%\S+), .*");
    let synchronisation =
        pattern(r"(?m)^  .*call .*(?:asm sideeffect|@llvm\.nvvm\.bar|@_R\w+counted_barrier\().*");
    let marked = function.replace_all(ir, |found: &Captures| {
        let contexts: HashSet<_> =
            address.captures_iter(&found[0]).map(|at| at.extract::<1>().1[0]).collect();
        let body = access.replace_all(&found[0], |access: &Captures| {
            let mark = if contexts.contains(&access[1]) { ", !tbaa !900002" } else { "" };
            format!("{}{mark}", &access[0])
        });
        synchronisation.replace_all(&body, "$0, !tbaa !900004").into_owned()
    });
    format!("{marked}{TYPES}")
}

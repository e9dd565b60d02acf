//! Cuts the runtime's PTX down to what an old clang's program reaches.
//!
//! `nvlink` keeps every variable. The heap's region would give each program 56 MiB and a service.

use crate::ptx::{FUNCTION_HEAD, pattern, reached, words};
use regex::{Captures, Regex};
use std::collections::{HashMap, HashSet};

/// A function's definition or declaration, or a variable that is not exported. Each has its name.
fn item_pattern() -> Regex {
    pattern(&format!(
        r"(?m)^(?:(?:\.\w+ )*{FUNCTION_HEAD}|\.(?:global|shared) (?:\.\w+ |\d+ )+)([\w$]+)(?:[^;{{=]*^\{{(?s:.*?)^\}}|[^;]*;)"
    ))
}

/// `runtime` without what cannot be reached from the `needed` symbols.
pub fn remove(runtime: &str, needed: &[String]) -> String {
    let item = item_pattern();
    // A definition comes after any declaration, and so replaces it here.
    let texts: HashMap<_, _> = item
        .captures_iter(runtime)
        .map(|found| found.extract())
        .map(|(text, [name])| (name, text))
        .collect();
    let reached: HashSet<_> =
        reached(needed.iter().map(String::as_str), |name| texts.get(name).copied().map(words))
            .collect();
    let kept = |found: &Captures| {
        if reached.contains(&found[1]) { found[0].to_owned() } else { String::new() }
    };
    item.replace_all(runtime, kept).into_owned()
}

#[test]
fn what_the_needed_entries_reach_stays() {
    let items = [
        (".func helper\n(\n)\n;", true),
        (".extern .func vprintf\n(\n)\n;", false),
        (".global .align 1 .b8 region[64];", false),
        (".global .align 1 .b8 text[2] = {1, 2};", true),
        (".global .align 8 .u64 table[1] = {generic(text)};", true),
        (".visible .global .align 8 .b8 link[8];", true),
        (".func helper()\n{\n\tld.u64 %rd1, [table+8];\n}", true),
        (".visible .func  (.param .b32 r) entry()\n{\n\t{\n\tcall helper, ();\n\t}\n}", true),
        (".weak .func malloc()\n{\n\tmov.u64 %rd1, region;\n\tcall vprintf, ();\n}", false),
    ];
    let kept = items.map(|(text, stays)| if stays { text } else { "" });
    let runtime = items.map(|(text, _)| text).join("\n");
    assert_eq!(remove(&runtime, &["entry".into(), "elsewhere".into()]), kept.join("\n"));
}

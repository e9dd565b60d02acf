//! Keeps a recursive function's escaping locals apart.
//!
//! If only a team's main thread calls a function, the OpenMP optimiser gives each of its escaping
//! locals one place in shared memory, even if the function calls itself.

use crate::clang::Clang;
use crate::link_passes;
use crate::linker::Linker;
use crate::ptx::pattern;
use anyhow::Result;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

/// LLVM's options that leave such locals on the data-sharing stack. With the first alone, a
/// kernel that is turned SPMD initialises only one thread's copy of a local.
pub const REMEDY: [&str; 2] = ["-openmp-opt-shared-limit=0", "-openmp-opt-disable-spmdization"];

/// The functions in cycles, from the output of LLVM's `print-callgraph-sccs`, if it is that.
fn recursive_functions(components: &str) -> Option<HashSet<&str>> {
    let line = pattern(r"(?m)^SCC #\d+: (.*?)( \(Has self-loop\)\.)?$");
    let cycles = line.captures_iter(components).filter_map(|found| {
        let names = found.get(1)?.as_str();
        (found.get(2).is_some() || names.contains(", ")).then_some(names)
    });
    line.is_match(components).then(|| cycles.flat_map(|names| names.split(", ")).collect())
}

/// The functions of `ir` that use a local which the optimiser has put in shared memory, if it is IR.
fn sharing_functions(ir: &str) -> Option<HashSet<&str>> {
    let local = pattern(r"addrspace\(3\) @[\w.]*_shared[\d.]*\b");
    let (_, definitions) = ir.split_once("\ndefine ")?;
    let sharing = definitions.split("\ndefine ").filter_map(|definition| {
        let (name, rest) = definition.split_once('@')?.1.split_once('(')?;
        local.is_match(rest.split_once("\n}")?.0).then(|| name.trim_matches('"'))
    });
    Some(sharing.collect())
}

/// Whether a device linker's `arguments` name an object with an escaping local.
fn has_escaping_local(arguments: &[OsString]) -> Result<bool> {
    let escapes = regex::bytes::Regex::new("__kmpc_alloc_shared")?;
    let mut objects =
        arguments.iter().filter(|file| Path::new(file).extension() == Some("o".as_ref()));
    Ok(objects.any(|file| std::fs::read(file).is_ok_and(|bytes| escapes.is_match(&bytes))))
}

/// Whether `linker` may do that with `arguments`. The remedy is safe, so doubt means yes.
pub fn may_share_a_local(linker: Linker, clang: &Clang, arguments: &[OsString]) -> Result<bool> {
    // The wrapper has yet to take its objects out of their libraries.
    if linker != Linker::Wrapper && !has_escaping_local(arguments)? {
        return Ok(false);
    }
    let work = tempfile::tempdir()?;
    let printed_by = |passes: &str| -> Result<String> {
        let mut link = clang.tool(linker.name())?;
        link.args(arguments.iter().filter(|&argument| argument != "--save-temps"));
        // The last two passes leave nothing to generate code for.
        link.arg(linker.running(&format!("{passes},internalize,globaldce")));
        link.args([linker.only_optimising(), "-o"]).arg(work.path().join("probe"));
        let printed = link.output()?;
        Ok(String::from_utf8_lossy(&printed.stderr).into_owned())
    };
    let components = printed_by("print-callgraph-sccs")?;
    let Some(recursive) = recursive_functions(&components) else { return Ok(true) };
    // The first print comes before a call that ends its function has been made a loop.
    let passes = format!("{},openmp-opt,print,lto<O2>,print", link_passes::FIRST);
    Ok(!recursive.is_empty()
        && sharing_functions(&printed_by(&passes)?)
            .is_none_or(|sharing| !sharing.is_disjoint(&recursive)))
}

#[test]
fn cycles_and_shared_locals_are_read_from_llvms_output() {
    let components = "SCC #1: leaf\nSCC #2: walk (Has self-loop).\nSCC #3: even, odd\n";
    assert_eq!(recursive_functions(components), Some(["walk", "even", "odd"].into()));
    let ir = "\ndefine i32 @pushes(i32 %0) {\n  call ptr @__kmpc_alloc_shared(i64 4)\n}\n\
        define i32 @walk(i32 %0) {\n  store i32 %0, ptr addrspace(3) @local_shared1\n}\n";
    assert_eq!(sharing_functions(ir), Some(["walk"].into()));
}

#[test]
fn other_output_is_not_taken_for_a_program_without_recursion() {
    assert_eq!(recursive_functions("SCC #1: leaf\n"), Some([].into()));
    assert_eq!(recursive_functions("error: unknown pass name\n"), None);
    assert_eq!(sharing_functions("error: unknown pass name\n"), None);
}

//! Rewrites device IR so that it compiles for x86-64, and calls the simulated runtime.
//!
//! The two targets lay data out alike, and x86-64 treats NVIDIA's address spaces as its only one.

use super::PREFIX;
use super::launchers::BODY_SUFFIX;
use super::module::{Module, NAME, size_of_type};
use crate::ptx::pattern;
use regex::Captures;
use std::collections::HashMap;

/// Patterns for whole lines or their starts, with what replaces them.
const RULES: [(&str, &str); 8] = [
    (r"^target datalayout.*", ""),
    (r"^target triple.*", r#"target triple = "x86_64-unknown-linux-gnu""#),
    (r"^(define [^@\n]*) ptx_kernel ", "$1 "),
    // A lane's callers stay on its stack for reports, and an overflow cannot skip the guard page.
    (
        r#"^(attributes .*) "target-cpu"="[^"]*"(?: "target-features"="[^"]*")?"#,
        r#"$1 "disable-tail-calls"="true" "probe-stack"="inline-asm" uwtable"#,
    ),
    // Shared memory is a core's, and the simulator exchanges its contents between blocks.
    (r"^(@\S+ = (?:\w+ )*?)((?:\w*unnamed_addr )?addrspace\(3\) global )", "$1 thread_local $2"),
    // These only keep a variable alive, and a thread-local one has no address to write in them.
    (r#"^(@"\S+\$ref" = internal constant ptr addrspace\(3\)) @[^,]+"#, "$1 null"),
    // gdb breaks only on lines of functions that have entries, which the lesser kinds leave out.
    (r"^(!.*emissionKind:) (?:DebugDirectivesOnly|LineTablesOnly)", "$1 FullDebug"),
    // An intrinsic's declaration may be renamed to a function's.
    (r"^(declare void @warpstack_simulated_trap\(\)).*", "$1"),
];

/// Sends calls to the image library, and frees each kernel's name for its launcher.
fn rename(module: &Module, ir: &str) -> String {
    let imports = module.undefined().filter_map(|name| Some((name, module.runtime_symbol(name)?)));
    let kernels = module.functions().filter(|function| function.is_kernel());
    let names: HashMap<_, _> = imports
        .map(|(name, symbol)| (name, symbol.to_owned()))
        .chain(kernels.map(|kernel| (kernel.name, format!("{}{BODY_SUFFIX}", kernel.name))))
        .collect();
    // Strings are matched so that an `@` in one is passed over.
    let renamed = pattern(&format!(r#"@({NAME})|"[^"]*""#)).replace_all(ir, |found: &Captures| {
        let name = found.get(1).and_then(|name| names.get(name.as_str()));
        name.map_or(found[0].to_owned(), |name| format!("@{name}"))
    });
    renamed.into_owned()
}

/// Makes a reduction's step across warps right for warps of any width.
fn widen_warps(ir: &str) -> String {
    let step = pattern(r"(?m)^define [^@\n]*@_omp_reduction_inter_warp_copy_func(?s:.*?)^\}");
    let [thread, narrowed] = ["__kmpc_get_hardware_thread_id_in_block", "thread_in_narrow_warps"]
        .map(|name| format!("@{PREFIX}{name}("));
    let ir = step.replace_all(ir, |found: &Captures| found[0].replace(&thread, &narrowed));
    format!("{ir}\ndeclare i32 {narrowed})\n")
}

/// Calls the simulator before each atomic or volatile access, where other lanes can be seen to run.
fn announce_accesses(ir: &str) -> String {
    const SCALAR: &str = r"i\d+|half|bfloat|float|double|ptr";
    // A constant expression has its commas in brackets, which end before the next operand starts.
    let address = format!(
        r"ptr (?:addrspace\(\d+\) )?(?:[%@]{NAME}|(?:getelementptr|addrspacecast|inttoptr) .*\))"
    );
    let forms = [
        format!(r"load (?:atomic |volatile )+(?<type>{SCALAR}), (?<address>{address})[ ,]"),
        format!(
            r"(?:atomicrmw (?:volatile )?\w+|cmpxchg(?: weak)?(?: volatile)?) (?<address>{address}), (?<type>{SCALAR}) "
        ),
    ];
    // `syncscope("...")` would otherwise be taken for the end of a constant expression.
    let scoped = pattern(r#"(?m)^( .*) syncscope\("[^"]*"\)"#).replace_all(ir, "$1").into_owned();
    let announce = |ir: &str, form: &str, call: &str| {
        // The call takes the access's place in the source, for reports.
        let line = pattern(&format!(r"(?m)^  {form}.*?(?:(?<source>, !dbg !\d+).*)?$"));
        line.replace_all(ir, format!("  call void @{PREFIX}{call}${{source}}\n$0")).into_owned()
    };
    let read = format!("before_read(${{address}}, i64 {})", size_of_type("${type}"));
    let ir = forms.iter().fold(scoped, |ir, form| announce(&ir, &format!(r"%\S+ = {form}"), &read));
    let ir = announce(&ir, "store atomic ", "before_write()");
    format!(
        "{ir}declare void @{PREFIX}before_read(ptr, i64)\ndeclare void @{PREFIX}before_write()\n"
    )
}

/// Rust's x86-64 functions expect a caller to have extended narrow arguments, which are all signed.
fn extend_arguments(ir: &str) -> String {
    let narrow = pattern(r"\b(i8|i16)( noundef)?([,)])");
    let extended = pattern(r"(?m)^declare .*").replace_all(ir, |found: &Captures| {
        let replacement = if found[0].contains("@llvm.") { "$0" } else { "$1 signext$3" };
        narrow.replace_all(&found[0], replacement).into_owned()
    });
    extended.into_owned()
}

/// The IR of `module` for x86-64. Its kernels still need launchers.
pub fn for_x86(module: &Module) -> String {
    let ir = RULES.iter().fold(rename(module, module.ir), |ir, (old, new)| {
        pattern(&format!("(?m){old}")).replace_all(&ir, *new).into_owned()
    });
    announce_accesses(&widen_warps(&extend_arguments(&ir)))
}

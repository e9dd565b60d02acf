//! Says in the runtime's LLVM IR what Rust has no words for.

use regex::Regex;

fn rewrite(ir: &str, rules: &[(&str, &str)]) -> String {
    rules.iter().fold(ir.to_owned(), |ir, (old, new)| {
        Regex::new(old).expect("the pattern is valid").replace_all(&ir, *new).into_owned()
    })
}

/// Readies rustc's IR for its first LLVM pass.
pub fn annotate(ir: &str) -> String {
    rewrite(
        ir,
        &[
            // One bitcode serves every GPU.
            (r#" "target-(cpu|features)"="[^"]*""#, ""),
            // The optimiser takes this off again wherever it can prove that it is not needed.
            (r"(?m)^(attributes #\d+ = \{)", "$1 convergent"),
            // A call of assembly has no attribute group.
            (r#"(asm sideeffect "barrier\.sync.*\)), !srcloc"#, "$1 convergent, !srcloc"),
            // An intrinsic has the right attributes of its own.
            (r"(?m)^( .*call .*@llvm\.[\w.]+\(.*\)) #\d+", "$1"),
            // Only once these are inlined is a region's body, or a reduction's step, called directly.
            (
                r"(?m)^(define .*@__kmpc_(parallel_\d+|\w+_reduce_nowait\w*)\(.*\) unnamed_addr)",
                "$1 alwaysinline",
            ),
            // These are near the inliner's limit. A call of one costs a kernel half of its warps.
            (
                r"(?m)^(define .*@((warpstack_)?malloc|_Zn[wa]m|omp_alloc)\(.*\) unnamed_addr)",
                "$1 inlinehint",
            ),
        ],
    )
}

/// Readies optimised IR for a program's link.
pub fn prepare_for_linking(ir: &str) -> String {
    rewrite(
        &crate::contexts::mark_private(ir),
        &[
            // The OpenMP optimiser marks some parameters `writeonly`, which this would contradict.
            (" readnone", ""),
            // It deletes the calls of a function with this mark, if they all pass one global variable.
            (r" memory\(argmem: [^)]*\)", ""),
            // A link keeps every function that is not hidden, and with it the state that it uses.
            (r"(?m)^define (hidden )?", "define hidden "),
            (r"(?m)^define hidden internal ", "define internal "),
            // A program may define these for itself, and clang's `complex.h` does.
            (
                r"(?m)^define (hidden .*@(mem[a-z]+|printf|__cxa_\w+|__(mul|div).c3|__atomic_\w+)\()",
                "define weak $1",
            ),
        ],
    )
}

/// Lets a program's own definitions replace those that [`prepare_for_linking`] exports.
pub fn yield_to_the_program(ir: &str) -> String {
    rewrite(ir, &[(r"(?m)^define hidden ", "define weak hidden ")])
}

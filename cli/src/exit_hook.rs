//! Makes the kernels that pop frames call the stack's hook as they exit, and tells the stack so.
//!
//! The stack can then keep a warp's slot from one round of a loop to the next. A call in the entry
//! that ends OpenMP kernels would burden those that push nothing, and would miss bare ones.

use crate::ptx::{self, Functions, pattern};

/// The end of the instruction in `gpu::runs_at_exit`, before and after.
const NO: &str = "0; // runs at exit";
const YES: &str = "1; // runs at exit";

/// `program` with the calls, or `None` if some thread might pop and then exit without one.
pub fn add(program: &str) -> Option<String> {
    let hook = pattern(r"\b_R\w*9warpstack5stack9exit_hook\b").find(program)?.as_str();
    // LLVM puts an `exit` after what does not return. Any other is the program's own.
    let exits = |before: &str| pattern(&format!(r"{before}\bexit;")).find_iter(program).count();
    if ptx::exports_functions(program) || exits("") != exits(r"(?:trap;|callseq \d+)(?:\s|//.*)*") {
        return None;
    }
    let (functions, exit) = (Functions::of(program), pattern(r"(?m)^\s*ret;"));
    let mut all_whole = true;
    let hooked = ptx::change_kernels(program, |kernel| {
        all_whole &= ptx::is_whole(kernel);
        match kernel.contains(NO) || functions.may_reach(kernel, NO) {
            true => exit.replace_all(kernel, format!("\tcall {hook}, ();\n$0")).into(),
            false => kernel.into(),
        }
    });
    let declared = format!("$0\n.func {hook}();");
    all_whole.then(|| pattern(r"(?m)^\.address_size.*").replace(&hooked, declared).replace(NO, YES))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOOK: &str = "_RN9warpstack5stack9exit_hook";

    fn program(head: &str, kernel: &str) -> String {
        format!(
            ".address_size 64\n{head}.func {HOOK}()\n{{\n}}\n.func pop()\n{{\n\tmov.u32 %r1, {NO}\n}}\n\
            .weak .entry kernel()\n{{\n\t{kernel}\n\tret;\n}}\n"
        )
    }

    #[test]
    fn only_kernels_that_may_pop_call_the_hook() {
        let kernels = [
            ("call.uni pop, ();", true),
            ("call %rd5, (), prototype_1;", true),
            ("call.uni vprintf, (p);\n} // callseq 3\n// begin inline asm\nexit;", false),
            ("trap;\nexit;", false),
        ];
        for (kernel, pops) in kernels {
            let kernel = kernel.replace("\n}", "\n\t{}");
            let hooked = add(&program("", &kernel)).unwrap();
            assert_eq!(hooked.contains(&format!("call {HOOK}, ();\n\tret;")), pops, "{hooked}");
            assert!(hooked.contains(YES) && !hooked.contains(NO));
        }
    }

    #[test]
    fn the_atomics_library_is_no_way_in() {
        let hooked = add(&program(crate::ptx::KEPT_ATOMICS, "call.uni pop, ();")).unwrap();
        assert!(hooked.contains(&format!("call {HOOK}, ();")), "{hooked}");
    }

    #[test]
    fn a_program_with_other_ways_in_or_out_is_left_alone() {
        assert_eq!(add(&program(".visible .func other()\n{\n}\n", "")), None);
        assert_eq!(add(&program("", "call.uni pop, ();\nexit;")), None);
        assert_eq!(add(&program("", "{\n}\ncall.uni pop, ();")), None);
    }
}

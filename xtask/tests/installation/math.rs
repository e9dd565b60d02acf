//! Whose math a program's GPU image gets.

use crate::{Project, llvm, output};

const CALLS_SIN: &str = "double sin(double);
int main(void) {
  double x = 0;
#pragma omp target map(x)
  x = sin(x);
}";

/// The symbols of `source`'s image for `gpu`. It is unoptimised, so that nothing is inlined away.
fn symbols(source: &str, gpu: &str, flags: &[&str]) -> String {
    let project = Project::new();
    let mut command =
        project.warpstack(["cc", "-O0", "-save-temps", &format!("--offload-arch={gpu}")]);
    output(command.args(flags).arg(project.write("math.c", source)).arg("-lm"));
    let target = if gpu.starts_with("gfx") { "amdgcn" } else { "nvptx64" };
    output(
        llvm("llvm-nm")
            .arg("--defined-only")
            .arg(project.path(&format!("a.out.{target}.{gpu}.img"))),
    )
}

#[test]
fn libm_serves_only_calls_that_no_vendors_library_has_served() {
    let with_header = format!("#include <math.h>\n{CALLS_SIN}");
    for (source, gpu, flags, from_libm) in [
        (&*with_header, "sm_90", &[][..], false),
        (&with_header, "sm_90", &["-nogpulib"], true),
        (&with_header, "gfx90a", &["-nogpulib"], true),
        (CALLS_SIN, "sm_90", &["-ffreestanding", "-nogpuinc"], true),
    ] {
        let symbols = symbols(source, gpu, flags);
        assert_eq!(symbols.contains("4libm"), from_libm, "{gpu} {flags:?}:\n{symbols}");
        assert!(!symbols.contains("gamma"), "{gpu} {flags:?} has math that it never calls");
    }
}

#[test]
fn a_program_may_define_one_function_and_call_another() {
    let source = format!("double cosh(double x) {{ return x; }}\n{CALLS_SIN}");
    let source = source.replace("sin(x)", "sin(cosh(x))");
    assert!(symbols(&source, "sm_90", &["-ffreestanding", "-nogpuinc"]).contains("4libm"));
}

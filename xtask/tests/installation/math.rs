//! Whose math a program's GPU image gets.

use crate::{Project, dist, llvm, output};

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
    for gpu in ["sm_90", "gfx90a"] {
        assert!(symbols(&source, gpu, &["-ffreestanding", "-nogpuinc"]).contains("4libm"));
    }
}

/// Any other symbol would stay in every image, or clash with a program's own.
#[test]
fn every_function_of_the_library_is_weak_and_hidden() {
    let project = Project::new();
    for archive in ["lib/libompdevice.a", "lib/amdgpu/libompdevice.a"] {
        let mut extract = llvm("llvm-ar");
        output(extract.current_dir(project.path("")).arg("x").arg(dist(archive)).arg("math.bc"));
        let ir = output(llvm("llvm-dis").arg(project.path("math.bc")).arg("-o=-"));
        assert!(ir.contains("define weak hidden "), "{archive} has no math");
        let others: Vec<_> = (ir.lines())
            .filter(|line| line.starts_with("define ") || line.contains(" alias "))
            .filter(|line| !line.contains("weak hidden ") && !line.contains("internal "))
            .collect();
        assert!(others.is_empty(), "{archive}: {others:#?}");
    }
}

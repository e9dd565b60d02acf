//! What the optimiser makes of OpenMP kernels and the runtime together.

use crate::{Project, checkout, llvm, output};
use regex::Regex;
use std::fs;
use std::path::Path;
use warpstack_cli::process;

const NVIDIA: &str = "--offload-arch=sm_90";
const AMD: &str = "--offload-arch=gfx90a";

const TEAM_LOCAL: &str = "int main(int count, char **arguments) {
#pragma omp target map(count)
  {
    int sum = count;
#pragma omp parallel
#pragma omp atomic
    sum++;
    count = sum;
  }
}
";
const TRIAD: &str = "void triad(long n, double *a, double *b, double *c) {
#pragma omp target teams distribute parallel for
  for (long i = 0; i < n; i++) a[i] = b[i] + 3 * c[i];
}
int main(void) {}
";
/// These read all of the runtime's state, and one has a region inside a region.
const NEIGHBOURS: &str = "void (*volatile unknown)(void);
#pragma omp declare target to(unknown)
void generic(int n, int *x) {
#pragma omp target teams reduction(+ : n)
  {
    unknown();
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 99; i++)
#pragma omp parallel
      x[i]++;
  }
}
void turned(int *x) {
#pragma omp target teams distribute
  for (int row = 0; row < 99; row++)
#pragma omp parallel for
    for (int i = 0; i < 99; i++) x[row * 99 + i]++;
}
";

#[test]
fn a_plain_loop_pays_nothing_for_the_programs_other_kernels() {
    let project = Project::new();
    let ptx = project.link(&[project.write("all.c", &format!("{TRIAD}{NEIGHBOURS}"))], &[]);
    let kernel = Regex::new(r"(?ms)\.entry \w+_triad_.*?^\}").unwrap().find(&ptx).unwrap().as_str();
    for trace in ["call", ".local", "bar.", "barrier."] {
        assert!(!kernel.contains(trace), "{trace} is in:\n{kernel}");
    }
    let sections = output(llvm("llvm-readelf").args(["-SW"]).arg(project.image()));
    let has_shared_memory = |name| {
        let row = format!(r"\.nv\.shared\.\w+_{name}_\w+ +NOBITS +\w+ \w+ 0*[1-9a-f]\w* ");
        Regex::new(&row).unwrap().is_match(&sections)
    };
    assert!(has_shared_memory("generic") && !has_shared_memory("triad"), "{sections}");
}

/// With more than 32, a multiprocessor cannot hold all of its threads.
#[test]
fn a_plain_loop_has_few_enough_registers_for_full_occupancy() {
    let project = Project::new();
    project.link(&[project.write("triad.c", TRIAD)], &[]);
    let record = regex::bytes::Regex::new(r"(?s-u)\x04\x2f\x08\x00....(.)\x00\x00\x00").unwrap();
    let image = fs::read(project.image()).unwrap();
    let most = record.captures_iter(&image).map(|found| found[1][0]).max().unwrap();
    assert!(most <= 32, "{most} registers");
}

/// What the OpenMP optimiser says of `source`, built with `flags`.
fn remarks(source: &Path, flags: &[&str]) -> String {
    let project = Project::new();
    let mut command = project.warpstack(["cc", "-O2", "-Rpass=openmp-opt"]);
    let built = command.arg("-Rpass-analysis=openmp-opt").args(flags).arg(source).output().unwrap();
    // lld prints them on standard output.
    let remarks = String::from_utf8([built.stdout, built.stderr].concat()).unwrap();
    assert!(built.status.success(), "{remarks}");
    remarks
}

#[test]
fn kernels_are_still_turned_spmd_or_given_their_own_worker_loop() {
    let project = Project::new();
    let source = project.write("all.c", &format!("{TRIAD}{NEIGHBOURS}"));
    for gpu in [NVIDIA, AMD] {
        let remarks = remarks(&source, &[gpu]);
        for remark in ["Transformed generic-mode kernel to SPMD-mode", "customized state machine"] {
            assert!(remarks.contains(remark), "{remark:?} is not, with {gpu}, in:\n{remarks}");
        }
    }
}

#[test]
fn a_teams_local_goes_to_shared_memory_unless_its_function_recurses() {
    let shares = |source: &Path, flags| remarks(source, flags).contains("bytes of shared memory");
    let project = Project::new();
    let local = project.write("local.c", TEAM_LOCAL);
    assert!(shares(&local, &[NVIDIA][..]) && shares(&local, &[AMD]));
    for flags in [&[NVIDIA][..], &[AMD], &[NVIDIA, "-fno-offload-lto"]] {
        assert!(!shares(&checkout("tests/device/recursion.c"), flags), "{flags:?}");
    }
}

#[test]
fn a_program_may_define_a_library_function_and_the_link_names_a_missing_entry() {
    let project = Project::new();
    let link = |text: &str| {
        let mut command = project.warpstack(["cc", "-fno-builtin", "--offload-arch=sm_90"]);
        process::output(command.arg(project.write("program.c", text)))
    };
    let own = "int memcmp(const void *a, const void *b, unsigned long n) { return 0; }
int main(void) {
#pragma omp target
  memcmp(0, 0, 0);
}";
    link(own).unwrap();
    let detached = "#include <omp.h>
int main(void) {
#pragma omp target
  {
    omp_event_handle_t event;
#pragma omp task detach(event)
    {}
  }
}";
    let error = link(detached).unwrap_err().to_string();
    assert!(error.contains("__kmpc_task_allow_completion_event"), "{error}");
}

#[test]
fn a_library_call_that_fills_a_global_variable_is_kept() {
    let project = Project::new();
    let source = "#include <string.h>
char text[12];
#pragma omp declare target to(text)
int main(int count, char **arguments) {
#pragma omp target
  memset(text, 123, count);
}";
    let ptx = project.link(&[project.write("fill.c", source)], &["-fno-builtin"]);
    assert!(ptx.contains(" 123;"), "{ptx}");
}

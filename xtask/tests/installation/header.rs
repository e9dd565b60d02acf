//! `warpstack.h`, against the compilers and against the Rust definitions.

use crate::{Project, checkout, dist, llvm, output};
use memoffset::offset_of;
use std::process::Command;
use warpstack::heap::{ClassStats, Stats};
use warpstack::stack::Slot;
use warpstack_cli::cuda;

fn host_compiler(project: &Project) -> Command {
    let mut command = Command::new("cc");
    command
        .current_dir(project.path(""))
        .args(["-Wall", "-Wextra", "-Werror", "-pedantic", "-I"])
        .arg(dist("include"));
    command
}

#[test]
fn it_compiles_as_c99_as_cxx_and_as_cuda() {
    let project = Project::new();
    let header = dist("include/warpstack.h");
    output(host_compiler(&project).args(["-std=c99", "-fsyntax-only", "-xc"]).arg(&header));
    output(
        llvm("clang")
            .args(["-std=c++11", "-Wall", "-Werror", "-fsyntax-only", "-xc++"])
            .arg(&header),
    );
    let mut nvcc = Command::new(cuda::find().unwrap().join("bin/nvcc"));
    nvcc.arg("-ccbin").arg(warpstack_cli::setup::ensure_gxx().unwrap());
    output(
        nvcc.args(["-arch=sm_90", "-Werror=all-warnings", "-x", "cu", "-dc"])
            .arg(&header)
            .arg("-o")
            .arg(project.path("header.o")),
    );
}

#[test]
fn the_figures_are_laid_out_as_in_rust() {
    let last_class = size_of::<Stats>() - size_of::<ClassStats>();
    assert_layout(
        "warpstack_stats",
        size_of::<Stats>(),
        &[
            ("Held", offset_of!(Stats, held)),
            ("PeakHeld", offset_of!(Stats, peak_held)),
            ("Reserved", offset_of!(Stats, reserved)),
            ("PeakReserved", offset_of!(Stats, peak_reserved)),
            ("Limit", offset_of!(Stats, limit)),
            ("GrowthSteps", offset_of!(Stats, growth_steps)),
            ("LiveBlocks", offset_of!(Stats, live_blocks)),
            ("LiveBytes", offset_of!(Stats, live_bytes)),
            ("Classes[39].BlockBytes", last_class + offset_of!(ClassStats, block_bytes)),
            ("Classes[39].LiveBlocks", last_class + offset_of!(ClassStats, live_blocks)),
            ("Classes[39].PeakHeld", last_class + offset_of!(ClassStats, peak_held)),
        ],
    );
}

#[test]
fn the_slot_is_laid_out_as_in_rust() {
    let offsets = [
        ("Next", offset_of!(Slot, next)),
        ("Prev", offset_of!(Slot, prev)),
        ("PrevSlotStackPtr", offset_of!(Slot, prev_slot_stack_ptr)),
        ("DataEnd", offset_of!(Slot, data_end)),
    ];
    assert_eq!(offsets.map(|(_, offset)| offset), [0, 8, 16, 24]);
    assert_layout("__kmpc_data_sharing_slot", size_of::<Slot>(), &offsets);
}

fn assert_layout(name: &str, size: usize, offsets: &[(&str, usize)]) {
    let mut source =
        format!("#include <warpstack.h>\n_Static_assert(sizeof({name}) == {size}, \"size\");\n");
    for (field, offset) in offsets {
        source += &format!("_Static_assert(offsetof({name}, {field}) == {offset}, \"{field}\");\n");
    }
    let project = Project::new();
    output(host_compiler(&project).arg("-fsyntax-only").arg(project.write("layout.c", &source)));
}

/// LLVM prints a C declaration and a Rust definition alike once their attributes are left out.
#[test]
fn every_entry_has_the_type_that_rust_gives_it() {
    let signatures = |ir: String| {
        let function = regex::Regex::new(
            r"(?m)^de(?:clare|fine) .*?(\w+) @((?:warpstack|__kmpc)_\w+)\((.*)\)",
        )
        .unwrap();
        let kind = regex::Regex::new(r"(?:^|, )(ptr|i\d+)\b").unwrap();
        let signature = |[result, name, parameters]: [&str; 3]| {
            let parameters: Vec<_> =
                kind.captures_iter(parameters).map(|found| found[1].to_owned()).collect();
            format!("{name}{parameters:?} -> {result}")
        };
        function
            .captures_iter(&ir)
            .map(|found| signature(found.extract().1))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let project = Project::new();
    output(
        llvm("llvm-ar")
            .current_dir(project.path(""))
            .arg("x")
            .arg(dist("lib/libwarpstack-nvptx.a")),
    );
    let defined =
        signatures(output(llvm("opt").arg("-S").arg(project.path("libwarpstack-nvptx.bc"))));
    let header = std::fs::read_to_string(dist("include/warpstack.h")).unwrap();
    let names: Vec<_> =
        defined.iter().map(|signature| signature.split('[').next().unwrap()).collect();
    assert_eq!(names.len(), header.matches("\nWARPSTACK_API ").count());
    let source = project
        .write("uses.c", &format!("{header}\nvoid *entries[] = {{{}}};\n", names.join(", ")));
    let declared = output(
        llvm("clang")
            .args(["--target=nvptx64-nvidia-cuda", "-ffreestanding", "-S", "-emit-llvm", "-o-"])
            .arg(source),
    );
    assert_eq!(signatures(declared), defined);
}

#[test]
fn plain_c_runs_on_the_host_library() {
    let project = Project::new();
    output(
        host_compiler(&project)
            .arg("-std=c99")
            .arg(checkout("examples/host.c"))
            .arg("-L")
            .arg(dist("lib"))
            .arg("-lwarpstack"),
    );
    assert_eq!(output(&mut Command::new(project.path("a.out"))), "warpstack\n");
}

#[test]
fn host_threads_share_the_heap_and_keep_their_stacks_apart() {
    let project = Project::new();
    output(
        host_compiler(&project)
            .arg(checkout("tests/host_threads.c"))
            .arg(dist("lib/libwarpstack.a"))
            .arg("-pthread"),
    );
    assert_eq!(output(&mut Command::new(project.path("a.out"))), "0 bytes held\n");
}

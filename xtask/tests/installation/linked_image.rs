//! What ends up in a program's GPU image.

use crate::{PLAIN_LOOP, Project, checkout, dist, llvm, output};
use object::{Object, ObjectSection};
use regex::Regex;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use warpstack_cli::cuda;
use warpstack_cli::hardware_stack::UNBOUNDED_KERNEL_STACK;

impl Project {
    /// Links `sources` for the H100, and returns the PTX of the link.
    pub fn link(&self, sources: &[PathBuf], flags: &[&str]) -> String {
        output(
            self.warpstack(["cc", "-O2", "--offload-arch=sm_90", "-save-temps"])
                .args(flags)
                .args(sources),
        );
        fs::read_to_string(self.path("a.out.nvptx64.sm_90.s")).unwrap()
    }

    /// The disassembly of the last link.
    pub fn machine_code(&self) -> String {
        output(Command::new(cuda::find().unwrap().join("bin/nvdisasm")).arg(self.image()))
    }

    pub fn image(&self) -> PathBuf {
        self.path("a.out.nvptx64.sm_90.img")
    }
}

fn workload(name: &str) -> [PathBuf; 1] {
    [checkout("benches/openmp").join(name)]
}

/// clang copies `libomptarget-nvptx.bc` into each translation unit, and makes its variables private.
#[test]
fn translation_units_share_one_copy_of_the_runtimes_state() {
    assert_eq!(output(llvm("llvm-nm").arg(dist("lib/libomptarget-nvptx.bc"))), "");
    let sources = ["main.c", "producer.c", "consumer.c"]
        .map(|name| checkout("tests/device/units").join(name));
    for lto in ["-foffload-lto", "-fno-offload-lto"] {
        let project = Project::new();
        project.link(&sources, &[lto]);
        let symbols = output(llvm("llvm-nm").arg(project.image()));
        for state in ["6TABLES", "7SHELVES", "warpstack_heap_region"] {
            assert_eq!(symbols.matches(state).count(), 1, "{state} with {lto}");
        }
    }
}

#[test]
fn in_a_plain_loop_the_runtime_vanishes() {
    let project = Project::new();
    let ptx = project.link(&[project.write("plain.c", PLAIN_LOOP)], &[]);
    assert!(ptx.contains(".entry"));
    for trace in [".shared", ".local", ".func", "9warpstack", "warpstack_heap_region"] {
        assert!(!ptx.contains(trace), "{trace} is in:\n{ptx}");
    }
}

#[test]
fn an_unoptimised_link_assembles_only_the_entries_that_the_program_reaches() {
    let project = Project::new();
    let ptx = project.link(&[project.write("plain.c", PLAIN_LOOP)], &["-O0"]);
    assert!(ptx.contains("__kmpc_target_init"));
    assert!(!ptx.contains("__kmpc_dispatch_next"));
}

#[test]
fn the_stack_takes_four_kibibytes_of_shared_memory_and_only_where_a_kernel_pushes() {
    let area = Regex::new(r"warpstack_stack_area\[(\d+)\]").unwrap();
    let pushes = Project::new().link(&workload("thread_work_array.c"), &[]);
    assert_eq!(&area.captures(&pushes).unwrap()[1], "4096");
    assert!(!area.is_match(&Project::new().link(&workload("list_across_kernels.c"), &[])));
}

/// The machine code of a program that pushes and pops.
static PUSHING_CODE: LazyLock<String> = LazyLock::new(|| {
    let project = Project::new();
    project.link(&workload("divergent_recursion.c"), &[]);
    project.machine_code()
});

#[test]
fn a_kernel_that_pops_reclaims_its_slots_as_it_exits() {
    assert!(Regex::new(r"CALL.*9exit_hook").unwrap().is_match(&PUSHING_CODE));
}

/// `BRA.DIV` skips a collective's wait if all lanes of a mask are present. Groups with different
/// masks can run together, so the mask must be a constant, or the union of theirs.
#[test]
fn no_collective_is_checked_against_one_lanes_mask() {
    let use_of_register = Regex::new(r"([A-Z][\w.]+) (UR\d+),").unwrap();
    let (mut writers, mut checked) = (HashMap::new(), HashSet::new());
    for (_, [instruction, register]) in
        use_of_register.captures_iter(&PUSHING_CODE).map(|found| found.extract())
    {
        match instruction {
            "BRA.DIV" => checked.extend(writers.get(register).copied()),
            _ => drop(writers.insert(register, instruction)),
        }
    }
    assert_eq!(checked, HashSet::from(["UMOV", "REDUX.OR"]));
}

/// A value that the optimiser leaves in memory costs every call a trip to the hardware stack.
#[test]
fn the_allocators_keep_their_values_in_registers() {
    let ptx = fs::read_to_string(dist("lib/warpstack.ptx")).unwrap();
    for name in ["free", "malloc", "calloc", r"\w+reallocate"] {
        let definition = Regex::new(&format!(r"(?ms)\.func [^\n]*\b{name}\($.*?^\}}")).unwrap();
        assert!(!definition.find(&ptx).unwrap().as_str().contains(".local"), "{name}");
    }
}

/// Only a compare-and-swap takes a slab from its class.
#[test]
fn the_heap_flag_reaches_the_linked_code() {
    let vendors_malloc = Regex::new(r"\.extern \.func .* malloc\b").unwrap();
    for (heap, reclaims, calls_vendor) in
        [("slab", true, false), ("no-reclaim", false, false), ("vendor", true, true)]
    {
        let ptx = Project::new()
            .link(&workload("thread_work_array.c"), &[&format!("--warpstack-heap={heap}")]);
        assert_eq!(
            (ptx.contains(".cas."), vendors_malloc.is_match(&ptx)),
            (reclaims, calls_vendor),
            "{heap}"
        );
    }
}

/// The driver reserves 90 MiB for an image that names `__assertfail`.
#[test]
fn the_driver_prints_the_runtimes_messages_only_where_no_service_can() {
    let frees = fs::read_to_string(checkout("tests/device/double_free.c")).unwrap();
    let constructor = "#pragma omp declare target\nvoid *volatile early;
        __attribute__((constructor)) void start(void) { free(early); }\n#pragma omp end declare target";
    for (more, needs_driver) in [("", false), (constructor, true)] {
        let project = Project::new();
        project.link(&[project.write("frees.c", &[&frees, more].concat())], &[]);
        let symbols = output(llvm("llvm-nm").arg(project.image()));
        assert_eq!(symbols.contains("__assertfail"), needs_driver, "{symbols}");
    }
}

/// Each byte above the driver's default of 1 KiB costs an H100 a quarter of a MiB.
#[test]
fn only_a_kernel_that_may_recurse_gets_the_large_hardware_stack() {
    let record = regex::bytes::Regex::new(r"(?s-u)\x04\x12\x08\x00....(....)").unwrap();
    for (name, recurses) in [
        ("divergent_recursion.c", true),
        ("list_across_kernels.c", false),
        ("team_scratch.c", false),
    ] {
        let project = Project::new();
        project.link(&workload(name), &[]);
        let image = fs::read(project.image()).unwrap();
        let elf = object::File::parse(&*image).unwrap();
        let largest = record
            .captures_iter(elf.section_by_name(".nv.info").unwrap().data().unwrap())
            .map(|found| u32::from_le_bytes(found[1].try_into().unwrap()))
            .max()
            .unwrap();
        assert!(
            if recurses { largest == UNBOUNDED_KERNEL_STACK } else { largest < 1024 },
            "{name}: {largest}"
        );
    }
}

#[test]
fn one_bitcode_links_for_the_oldest_and_the_newest_gpu() {
    let known = cuda::known_architectures().unwrap();
    for gpu in [known.first(), known.last()].map(Option::unwrap) {
        let project = Project::new();
        let flags = ["cc", "-O2", "-save-temps", &format!("--offload-arch={gpu}")];
        output(project.warpstack(flags).args(workload("team_vla.c")));
        let ptx = fs::read_to_string(project.path(&format!("a.out.nvptx64.{gpu}.s"))).unwrap();
        assert!(ptx.contains(&format!(".target {gpu}")) && ptx.contains("warpstack_stack_area"));
    }
}

//! The runtime for AMD GPUs, read against the memory model in LLVM's "User Guide for AMDGPU Backend".

use crate::{Project, checkout, llvm, output};
use regex::Regex;
use std::path::Path;

const GPUS: [&str; 3] = ["gfx90a", "gfx942", "gfx1100"];

/// Each primitive's memory instructions on each of [`GPUS`], less registers and most waits.
///
/// `glc` and `sc1` take a load past the caches of one multiprocessor, and `sc0` only asks for the
/// old value. A release writes back gfx942's L2 caches, and waits for gfx1100's stores. A block
/// shares one first-level cache, except on gfx1100.
const SEQUENCES: [(&str, [&str; 3]); 11] = [
    ("load", ["global_load_dwordx2 glc", "global_load_dwordx2 sc1", "global_load_b64 glc"]),
    ("store", ["global_store_dwordx2", "global_store_dwordx2 sc1", "global_store_b64"]),
    ("or", ["global_atomic_or_x2 glc", "global_atomic_or_x2 sc0", "global_atomic_or_b64 glc"]),
    (
        "and_release",
        [
            "global_atomic_and_x2 glc",
            "buffer_wbl2 sc1 global_atomic_and_x2 sc0",
            "s_waitcnt_vscnt global_atomic_and_b64 glc",
        ],
    ),
    (
        "team_swap_acquire",
        ["ds_wrxchg_rtn_b64", "ds_wrxchg_rtn_b64", "ds_storexchg_rtn_b64 buffer_gl0_inv"],
    ),
    ("team_store_release", ["ds_write_b64", "ds_write_b64", "s_waitcnt_vscnt ds_store_b64"]),
    ("program_load", ["flat_load_dword glc", "flat_load_dword sc1", "flat_load_b32 glc"]),
    (
        "device_fence",
        [
            "buffer_wbinvl1_vol",
            "buffer_wbl2 sc1 buffer_inv sc1",
            "s_waitcnt_vscnt buffer_gl1_inv buffer_gl0_inv",
        ],
    ),
    (
        "system_fence",
        [
            "buffer_wbl2 buffer_invl2 buffer_wbinvl1_vol",
            "buffer_wbl2 sc0 sc1 buffer_inv sc0 sc1",
            "s_waitcnt_vscnt buffer_gl1_inv buffer_gl0_inv",
        ],
    ),
    ("barrier", ["s_barrier", "s_barrier", "s_waitcnt_vscnt s_barrier buffer_gl0_inv"]),
    ("wave_barrier", ["", "", ""]),
];

#[test]
fn each_primitive_has_the_instructions_for_its_scope_and_address_space() {
    let word = r"\b((global|flat|ds|buffer)_\w+|s_barrier|s_waitcnt_vscnt|glc|sc[01])\b";
    let word = Regex::new(word).unwrap();
    for (column, gpu) in GPUS.into_iter().enumerate() {
        let mut llc = llvm("llc");
        llc.args(["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={gpu}"), "-o", "-"]);
        let assembly = output(llc.arg(checkout("src/gpu/amdgpu/primitives.ll")));
        for (primitive, sequences) in SEQUENCES {
            let (_, rest) = assembly.split_once(&format!("\namdgpu_{primitive}:")).unwrap();
            let (body, _) = rest.split_once("s_setpc").unwrap();
            let words: Vec<_> = word.find_iter(body).map(|found| found.as_str()).collect();
            assert_eq!(words.join(" "), sequences[column], "{primitive} on {gpu}");
        }
    }
}

/// Links `source` for `gpu`, and returns the code object's undefined symbols, notes and code.
fn link(source: &Path, gpu: &str) -> [String; 3] {
    let project = Project::new();
    let flags = ["cc", "-O2", "-save-temps", &format!("--offload-arch={gpu}")];
    output(project.warpstack(flags).arg(source));
    let image = project.path(&format!("a.out.amdgcn.{gpu}.img"));
    // The heap's region must take no room in the file.
    assert!(image.metadata().unwrap().len() < 1 << 20);
    [("llvm-nm", "--undefined-only"), ("llvm-readelf", "--notes"), ("llvm-objdump", "-d")]
        .map(|(tool, flag)| output(llvm(tool).arg(flag).arg(&image)))
}

#[test]
fn one_bitcode_links_for_wide_and_narrow_waves() {
    for (gpu, lanes) in [("gfx942", 64), ("gfx1100", 32)] {
        let [undefined, notes, code] = link(&checkout("benches/openmp/team_vla.c"), gpu);
        assert_eq!(undefined, "", "{gpu}");
        assert!(notes.contains(&format!(".wavefront_size: {lanes}")), "{gpu}");
        // A lane's number takes the mask's high half only where there is one.
        assert_eq!(code.contains("v_mbcnt_hi"), lanes == 64, "{gpu}");
        for instruction in ["global_atomic_or", "ds_bpermute", "s_barrier"] {
            assert!(code.contains(instruction), "{instruction} on {gpu}");
        }
        // Every word of the heap and the stack has its address space.
        assert!(!code.contains("flat_atomic"), "{gpu}");
    }
}

#[test]
fn a_plain_loop_has_no_function_of_the_runtime_and_no_hardware_stack() {
    let project = Project::new();
    let [_, notes, code] = link(&project.write("plain.c", crate::PLAIN_LOOP), "gfx90a");
    assert!(notes.contains(".private_segment_fixed_size: 0\n"), "{notes}");
    assert!(!code.contains("warpstack"), "{code}");
}

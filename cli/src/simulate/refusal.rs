//! Refuses kernels that need what only a GPU has, or what nothing defines.

use super::module::{Module, NAME};
use crate::ptx::pattern;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::path::Path;

/// Fails if `argument` of the device link is an object of GPU machine code, which the link would drop.
pub fn check_input(argument: &Path) -> Result<()> {
    let is_object = argument.extension().is_some_and(|kind| kind == "o" || kind == "cubin");
    ensure!(
        !is_object || !std::fs::read(argument).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF")),
        "{} holds machine code for a GPU; compile its source with --simulate",
        argument.file_name().unwrap_or_default().to_string_lossy()
    );
    Ok(())
}

/// Why `name`, which the program does not define, cannot be used. `None` if it can.
fn objection(module: &Module, name: &str) -> Option<&'static str> {
    if name.starts_with("llvm.nvvm.") {
        Some("an instruction of NVIDIA GPUs")
    } else if name.starts_with("llvm.") || module.runtime_symbol(name).is_some() {
        None
    } else if name.starts_with("__nv_") {
        Some("a function of NVIDIA's libdevice that the simulator lacks")
    } else {
        Some("which is not defined for the device")
    }
}

/// Fails with a line for each thing in `module` that cannot be simulated.
pub fn check(module: &Module) -> Result<()> {
    let mut faults = BTreeSet::new();
    let assembly = pattern(r#"(?m)^ [^"\n]* asm (?:\w+ )*"([^"]+)""#);
    let symbol = pattern(&format!("@({NAME})"));
    let functions: Vec<_> = module.functions().collect();
    for function in &functions {
        for found in assembly.captures_iter(function.text) {
            faults.insert(format!("{} has inline PTX: {}", function.source_name(), &found[1]));
        }
    }
    for [text] in module.find(r#"(?m)^module asm "(.+)""#) {
        faults.insert(format!("the program has PTX outside a function: {text}"));
    }
    for name in module.undefined() {
        let Some(objection) = objection(module, name) else { continue };
        let uses = |text| symbol.captures_iter(text).any(|found| &found[1] == name);
        let user = functions.iter().find(|function| uses(function.text));
        let user = user.map_or("a variable", |function| function.source_name());
        faults.insert(format!("{user} uses {name}, {objection}"));
    }
    let lines: String = faults.iter().flat_map(|fault| ["\n  ", fault]).collect();
    ensure!(faults.is_empty(), "this program's kernels cannot be simulated:{lines}");
    Ok(())
}

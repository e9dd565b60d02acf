//! Guards against two ways in which rustc and LLVM make GPU code silently wrong.

use crate::{Project, dist, llvm, output};
use regex::Regex;
use std::collections::HashSet;
use warpstack_cli::variant::Variant;

/// The IR of every bitcode library.
fn shipped_ir() -> impl Iterator<Item = String> {
    let libraries = |variant: Variant| {
        ["libompdevice.a", "libwarpstack-nvptx.a"]
            .map(|name| variant.libraries(&dist("")).join(name))
    };
    Variant::all().flat_map(libraries).map(|library| {
        let project = Project::new();
        output(llvm("llvm-ar").current_dir(project.path("")).arg("x").arg(&library));
        output(
            llvm("opt")
                .arg("-S")
                .arg(project.path("").join(library.file_name().unwrap()).with_extension("bc")),
        )
    })
}

/// Whatever votes, shuffles, waits at a barrier or calls unknown code must be `convergent`, and so
/// must its callers.
#[test]
fn every_function_and_call_that_needs_it_is_convergent() {
    let group = Regex::new(r"(?m)^attributes (#\d+) = \{.*\bconvergent\b").unwrap();
    let signature = Regex::new(r"^.*?@(\w+)\(.*? (#\d+)").unwrap();
    let collective = Regex::new(
        r"@llvm\.nvvm\.(activemask|bar|vote|shfl|match)|barrier\.sync|call [\w ]+ %\S+\(",
    )
    .unwrap();
    let barrier_call = Regex::new(r#"(?m)asm sideeffect "barrier\.sync.*? (#\d+)"#).unwrap();
    for ir in shipped_ir() {
        let convergent: HashSet<_> =
            group.captures_iter(&ir).map(|found| found.extract::<1>().1[0]).collect();
        let functions: Vec<_> = (ir.split("\ndefine ").skip(1))
            .map(|text| {
                let [name, group] = signature.captures(text).unwrap().extract().1;
                let body = &text[text.find('\n').unwrap()..text.find("\n}").unwrap()];
                let callees: HashSet<_> =
                    body.split('@').filter_map(|rest| Some(rest.split_once('(')?.0)).collect();
                (name, group, collective.is_match(body), callees)
            })
            .collect();
        let mut needing = HashSet::new();
        while let Some((name, group, ..)) = functions.iter().find(|(name, _, direct, callees)| {
            !needing.contains(name) && (*direct || !callees.is_disjoint(&needing))
        }) {
            assert!(convergent.contains(group), "{name} is not convergent");
            needing.insert(name);
        }
        assert!(needing.len() > 10);
        assert!(barrier_call.captures_iter(&ir).all(|found| convergent.contains(&found[1])));
        assert_eq!(barrier_call.find_iter(&ir).count(), ir.matches("\"barrier.sync").count());
    }
}

/// LLVM's own atomics lose their ordering on NVPTX, so each must be PTX with its order and scope.
#[test]
fn every_atomic_spells_out_its_order_and_scope() {
    let llvm_atomic =
        Regex::new(r"(?m)= (atomicrmw|cmpxchg|load atomic) |^ +(store atomic|fence) ").unwrap();
    for ir in shipped_ir() {
        assert_eq!(llvm_atomic.find(&ir).map(|found| found.as_str()), None);
    }
    let atomic = Regex::new(r"\b(atom|red)\.[\w.]+").unwrap();
    let explicit =
        Regex::new(r"^(atom|red)\.(relaxed|acquire|release|acq_rel)\.(cta|gpu)\.").unwrap();
    let ptx = std::fs::read_to_string(dist("lib/warpstack.ptx")).unwrap();
    let atomics: HashSet<_> = atomic.find_iter(&ptx).map(|found| found.as_str()).collect();
    assert!(atomics.iter().all(|atomic| explicit.is_match(atomic)), "{atomics:?}");
    // A free releases its chunk, and the stack's lock acquires its chain.
    assert!(
        atomics.contains("atom.release.gpu.global.and.b64")
            && atomics.contains("atom.acquire.cta.shared.exch.b64")
    );
}

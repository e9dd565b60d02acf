//! Has the heap's service print the runtime's messages, in an image that is sure to have one.
//!
//! Otherwise the driver prints them as failed assertions. Its support for those takes 90 MiB and
//! 4 ms as soon as an image names it.

use crate::ptx::{self, pattern};

/// The instruction in `host_notice`, and what reads the first word of the link in its place.
const NO_NOTICE: &str = r"mov\.u64 (%\w+), 0; // host notice";
const NOTICE: &str = "ld.global.u64 $1, [warpstack_heap_link];";

/// Whether `program` is all of an OpenMP image, and has no kernel that runs before the service starts.
pub fn only_launched_kernels_run(program: &str) -> bool {
    program.contains(".entry __omp_offloading_")
        && !program.contains(".entry nvptx$device$")
        && !ptx::exports_functions(program)
}

/// Whether `symbol` is such a kernel of an old clang's: a global's constructor or destructor.
pub fn runs_unlaunched(symbol: &str) -> bool {
    symbol.ends_with("_ctor") || symbol.ends_with("_dtor")
}

/// `program` without the runtime's use of the driver, if it has a heap and so a service.
pub fn redirect(program: String) -> String {
    if !program.contains(" warpstack_heap_region[") {
        return program;
    }
    let tell_driver = pattern(r"(?ms)^(\.func \w*9warpstack\w*11tell_driver[^;{]*^\{).*?^\}");
    let mut program = tell_driver.replace(&program, "$1\n\ttrap;\n}").into_owned();
    if !pattern(r"\s__assertfail,").is_match(&program) {
        program = pattern(r"\.extern \.func __assertfail\b[^;]*;").replace(&program, "").into();
    }
    pattern(NO_NOTICE).replace_all(&program, NOTICE).into_owned()
}

#[test]
fn only_constructors_and_other_objects_can_run_without_the_service() {
    let served =
        |more| only_launched_kernels_run(&format!("{more}.weak .entry __omp_offloading_f("));
    assert!(served("") && served(ptx::KEPT_ATOMICS));
    assert!(!served(".visible .entry nvptx$device$init(\n"));
    assert!(!served(".weak .func  (.param .b64 func_retval0) malloc(\n"));
}

#[test]
fn the_drivers_function_stays_declared_while_the_program_calls_it() {
    let declaration = ".extern .func __assertfail\n(\n)\n;";
    let declared = |call| {
        redirect(format!("{declaration}\n.global .b8 warpstack_heap_region[8];\n{call}"))
            .contains(declaration)
    };
    // clang 19 and 20 put the callee on a line of its own.
    assert!(declared("call.uni __assertfail, (p);") && declared("call.uni \n\t__assertfail, \n"));
    assert!(!declared(""));
}

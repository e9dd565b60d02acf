//! Has the heap's service print the runtime's messages, in an image that is sure to have one.
//!
//! Otherwise the driver prints them as failed assertions. Its support for those takes 90 MiB and
//! 4 ms as soon as an image names it.

use crate::ptx::pattern;

/// The instruction in `host_notice`, and what reads the first word of the link in its place.
const NO_NOTICE: &str = r"mov\.u64 (%\w+), 0; // host notice";
const NOTICE: &str = "ld.global.u64 $1, [warpstack_heap_link];";

/// `program` without the runtime's use of the driver, or `None` if a kernel may run unserved.
pub fn redirect(program: &str) -> Option<String> {
    let is_served = pattern(r"\bwarpstack_heap_region\[").is_match(program)
        && program.contains(".entry __omp_offloading_");
    // Constructors run before the service starts, and so may another object's.
    let has_other_callers = pattern(r"(?m)\.entry nvptx\$device\$|^\.(?:visible|weak) \.func");
    if !is_served || has_other_callers.is_match(program) {
        return None;
    }
    let tell_driver = pattern(r"(?ms)^(\.func \w*9warpstack\w*11tell_driver[^;{]*^\{).*?^\}");
    let mut program = tell_driver.replace(program, "$1\n\ttrap;\n}").into_owned();
    if !program.contains(" __assertfail,") {
        program = pattern(r"\.extern \.func __assertfail\b[^;]*;").replace(&program, "").into();
    }
    Some(pattern(NO_NOTICE).replace_all(&program, NOTICE).into_owned())
}

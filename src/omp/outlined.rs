//! Calls a region's outlined body, which takes each captured variable as a parameter of its own.
//!
//! The call's type must match exactly: from it `nvlink` learns which functions a kernel can reach,
//! and so how many registers the kernel needs.

use super::parallel::Argument;
use crate::gpu;
use core::ffi::c_void;

/// Calls `$body` and returns, if `$count` is one of the listed numbers.
macro_rules! call_exactly {
    ($body:ident($numbers:ident, $arguments:ident, $count:ident); [$($passed:literal)*] $next:literal $($later:literal)*) => {
        if $count == $next {
            type Body = extern "C" fn(&i32, &i32 $(, call_exactly!(@type $passed))*);
            // SAFETY: the body takes that many arguments, and there are that many.
            return unsafe {
                let body = core::mem::transmute::<*const c_void, Body>($body);
                body(&$numbers[0], &$numbers[1] $(, $arguments.add($passed).read())*)
            };
        }
        call_exactly!($body($numbers, $arguments, $count); [$($passed)* $next] $($later)*)
    };
    ($body:ident($numbers:ident, $arguments:ident, $count:ident); [$($passed:literal)*]) => {};
    (@type $index:literal) => { Argument };
}

/// Calls `body(&thread, &0, arguments[0], ...)`. Once this is inlined, one direct call is left.
///
/// # Safety
/// `arguments` holds `count` of them, and `body` takes exactly those.
#[inline(always)]
pub unsafe fn call(body: *const c_void, thread: u32, arguments: *const Argument, count: usize) {
    let numbers = [thread as i32, 0];
    // This adds 0, which shows only after inlining. Were the callees plain to see before that, the
    // OpenMP optimiser would copy every region into this function. One nested region would then
    // make it recursive, and it could be inlined in no kernel of the program.
    let body = body.wrapping_byte_add(count >> 32);
    call_exactly!(body(numbers, arguments, count); [] 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18
        19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49
        50 51 52 53 54 55 56 57 58 59 60 61 62 63 64);
    gpu::stop(
        "a parallel region captures # variables, and the limit is 64. Gather some in a structure",
        [count as u64, 0, 0],
    );
}

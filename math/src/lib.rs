//! Device math from the `libm` crate, for the simulator and for links without a vendor's library.
//!
//! clang's `math.h` turns a call into one of libdevice (`__nv_sin`) or of OCML (`__ocml_sin_f64`).
//! Freestanding code keeps C's name. Where clang has the vendor's library it copies that into each
//! translation unit, so no call is left for these.

#![no_std]
#![cfg_attr(not(unix), allow(internal_features), feature(link_llvm_intrinsics))]

/// Defines a function whose symbol is the concatenation of `$name`, if `$condition` holds.
macro_rules! export {
    ($condition:meta, [$($name:expr),+] $parameters:tt $(-> $result:ty)? $body:block) => {
        #[cfg($condition)]
        const _: () = {
            #[unsafe(export_name = concat!($($name),+))]
            extern "C" fn entry $parameters $(-> $result)? $body
        };
    };
}

/// Defines functions of libdevice. The simulator changes its kernels' calls to prefixed names.
macro_rules! libdevice {
    ($(fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        export!(target_os = "cuda", ["__nv_", stringify!($name)] $parameters $(-> $result)? $body);
        export!(unix, ["warpstack_simulated___nv_", stringify!($name)] $parameters $(-> $result)? $body);
    )*};
}

/// Defines each function in double and single precision, from one body in which `Real` is the type.
/// The list before it says who has it: C, libdevice, and OCML under the name that follows.
macro_rules! in_both_precisions {
    ($($libraries:tt fn $double:ident, $single:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        in_both_precisions!(@one f64 $libraries $double ($parameters $(-> $result)? $body));
        in_both_precisions!(@one f32 $libraries $single ($parameters $(-> $result)? $body));
    )*};
    (@one $real:ident [$($library:ident $($alias:ident)?),+] $name:ident $rest:tt) => {
        #[allow(dead_code)]
        const _: () = {
            type Real = $real;
            type Math = libm::Libm<Real>;
            $(in_both_precisions!(@$library $($alias)? $real, $name $rest);)+
        };
    };
    (@c $real:ident, $name:ident ($($rest:tt)*)) => { export!(not(unix), [stringify!($name)] $($rest)*); };
    (@nv $real:ident, $name:ident ($($rest:tt)*)) => { libdevice! { fn $name $($rest)* } };
    (@ocml $alias:ident $real:ident, $name:ident ($($rest:tt)*)) => {
        export!(target_os = "amdhsa", ["__ocml_", stringify!($alias), "_", stringify!($real)] $($rest)*);
    };
}

/// Defines functions that all three libraries have, as those of the same name in `$source`.
macro_rules! everywhere {
    ($source:ident $parameters:tt: $($double:ident $single:ident),+) => {$(
        everywhere!(@one $source f64 $double $double $parameters);
        everywhere!(@one $source f32 $double $single $parameters);
    )+};
    (@one $source:ident $real:ident $alias:ident $name:ident [$($x:ident),+]) => {
        in_both_precisions!(@one $real [c, nv, ocml $alias] $name (($($x: $real),+) -> $real {
            $source::$name($($x),+)
        }));
    };
}

everywhere!(libm [x]: acos acosf, asin asinf, asinh asinhf, atan atanf, atanh atanhf,
    ceil ceilf, cos cosf, cosh coshf, erf erff, erfc erfcf, exp expf, exp10 exp10f,
    exp2 exp2f, expm1 expm1f, fabs fabsf, floor floorf, j0 j0f, j1 j1f, lgamma lgammaf, log logf,
    log10 log10f, log1p log1pf, log2 log2f, rint rintf, round roundf, sin sinf, sinh sinhf,
    tan tanf, tanh tanhf, tgamma tgammaf, trunc truncf, y0 y0f, y1 y1f);
everywhere!(libm [x, y]: atan2 atan2f, copysign copysignf, fdim fdimf, fmax fmaxf, fmin fminf,
    hypot hypotf, nextafter nextafterf, pow powf, remainder remainderf);
everywhere!(instructions [x]: sqrt sqrtf);
everywhere!(instructions [x, y, z]: fma fmaf);

#[cfg(unix)]
use libm as instructions;

/// What a GPU rounds correctly by itself, and `libm` would compute with integers.
#[cfg(not(unix))]
mod instructions {
    unsafe extern "C" {
        #[link_name = "llvm.sqrt.f64"]
        pub safe fn sqrt(x: f64) -> f64;
        #[link_name = "llvm.sqrt.f32"]
        pub safe fn sqrtf(x: f32) -> f32;
        #[link_name = "llvm.fma.f64"]
        pub safe fn fma(x: f64, y: f64, z: f64) -> f64;
        #[link_name = "llvm.fma.f32"]
        pub safe fn fmaf(x: f32, y: f32, z: f32) -> f32;
    }
}

// OCML's functions with a pointer parameter are in `ocml.ll`.
in_both_precisions! {
    [nv] fn isnand, isnanf(x: Real) -> i32 { x.is_nan().into() }
    [nv] fn isinfd, isinff(x: Real) -> i32 { x.is_infinite().into() }
    [nv] fn isfinited, finitef(x: Real) -> i32 { x.is_finite().into() }
    [nv] fn signbitd, signbitf(x: Real) -> i32 { x.is_sign_negative().into() }
    [nv, ocml rsqrt] fn rsqrt, rsqrtf(x: Real) -> Real { Math::sqrt(x).recip() }
    [nv, ocml pown] fn powi, powif(x: Real, power: i32) -> Real { libm::pow(x as _, power.into()) as _ }
    // `libm`'s own has assertions that the optimiser cannot remove. Both steps here are exact.
    [c, nv, ocml fmod] fn fmod, fmodf(x: Real, y: Real) -> Real {
        let rest = Math::remainder(x.abs(), y.abs());
        (if rest < 0.0 { rest + y.abs() } else { rest }).copysign(x)
    }
    // `libm`'s own has a bounds check that LLVM 19 cannot remove. A Newton step mends the power.
    [c, nv, ocml cbrt] fn cbrt, cbrtf(x: Real) -> Real {
        let cube: f64 = x as _;
        let root = libm::pow(cube.abs(), 1.0 / 3.0).copysign(cube);
        if root.is_normal() { (root + (cube / (root * root) - root) / 3.0) as _ } else { x }
    }
    // `libm`'s own returns a number for some negative arguments.
    [c, nv, ocml acosh] fn acosh, acoshf(x: Real) -> Real { if x < 1.0 { Real::NAN } else { Math::acosh(x) } }
    [c, nv] fn nearbyint, nearbyintf(x: Real) -> Real { Math::rint(x) }
    [c] fn lrint, lrintf(x: Real) -> i64 { Math::rint(x) as i64 }
    [c] fn lround, lroundf(x: Real) -> i64 { Math::round(x) as i64 }
    [c, nv] fn llrint, llrintf(x: Real) -> i64 { Math::rint(x) as i64 }
    [c, nv] fn llround, llroundf(x: Real) -> i64 { Math::round(x) as i64 }
    [c, nv, ocml ilogb] fn ilogb, ilogbf(x: Real) -> i32 { Math::ilogb(x) }
    [c, nv] fn ldexp, ldexpf(x: Real, power: i32) -> Real { Math::ldexp(x, power) }
    [c, nv] fn scalbn, scalbnf(x: Real, power: i32) -> Real { Math::scalbn(x, power) }
    [c, nv] fn jn, jnf(order: i32, x: Real) -> Real { Math::jn(order, x) }
    [c, nv] fn yn, ynf(order: i32, x: Real) -> Real { Math::yn(order, x) }
    [c, nv] fn sincos, sincosf(x: Real, sine: &mut Real, cosine: &mut Real) {
        (*sine, *cosine) = Math::sincos(x);
    }
    [c, nv] fn logb, logbf(x: Real) -> Real {
        if x.is_finite() && x != 0.0 { Math::ilogb(x) as Real } else { Math::log2(x.abs()) }
    }
    [c, nv] fn frexp, frexpf(x: Real, power: &mut i32) -> Real {
        let fraction;
        (fraction, *power) = Math::frexp(x);
        fraction
    }
    [c, nv] fn modf, modff(x: Real, whole: &mut Real) -> Real {
        let fraction;
        (fraction, *whole) = Math::modf(x);
        fraction
    }
    [c, nv] fn remquo, remquof(x: Real, y: Real, quotient: &mut i32) -> Real {
        let rest;
        (rest, *quotient) = Math::remquo(x, y);
        rest
    }
}

/// Defines the approximations that `-ffast-math` selects, as the exact functions.
macro_rules! approximations {
    ($($fast:ident $exact:ident),+) => {
        libdevice! { $(fn $fast(x: f32) -> f32 { libm::$exact(x) })+ }
    };
}

approximations!(fast_sinf sinf, fast_cosf cosf, fast_tanf tanf, fast_expf expf, fast_exp10f exp10f,
    fast_logf logf, fast_log2f log2f, fast_log10f log10f);
export!(target_os = "amdhsa", ["__ocml_native_sin_f32"] (x: f32) -> f32 { libm::sinf(x) });
export!(target_os = "amdhsa", ["__ocml_native_cos_f32"] (x: f32) -> f32 { libm::cosf(x) });

libdevice! {
    fn fast_powf(x: f32, y: f32) -> f32 { libm::powf(x, y) }
    fn fast_fdividef(x: f32, y: f32) -> f32 { x / y }
    fn fast_sincosf(x: f32, sine: &mut f32, cosine: &mut f32) { (*sine, *cosine) = libm::sincosf(x) }
    fn double2ll_rn(x: f64) -> i64 { libm::rint(x) as i64 }
    fn float2ll_rn(x: f32) -> i64 { libm::rintf(x) as i64 }
    fn abs(x: i32) -> i32 { x.wrapping_abs() }
    fn llabs(x: i64) -> i64 { x.wrapping_abs() }
    fn min(x: i32, y: i32) -> i32 { x.min(y) }
    fn max(x: i32, y: i32) -> i32 { x.max(y) }
}

/// Nothing defines what this calls, so `cargo xtask dist` refuses the library if it can be reached.
#[cfg(not(unix))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn math_panics() -> !;
    }
    math_panics()
}

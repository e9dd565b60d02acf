//! The functions of NVIDIA's libdevice that clang's `math.h`, `cmath` and `complex` call.

/// Defines each function in double and single precision, as `libm`'s of the same name.
macro_rules! from_libm {
    ($parameters:tt: $($double:ident $single:ident),+) => {$(
        from_libm!(@one $double f64 $parameters);
        from_libm!(@one $single f32 $parameters);
    )+};
    (@one $name:ident $real:ty [$($x:ident),+]) => {
        kernel_entries! { "__nv_"; fn $name($($x: $real),+) -> $real { libm::$name($($x),+) } }
    };
}

from_libm!([x]: acos acosf, acosh acoshf, asin asinf, asinh asinhf, atan atanf, atanh atanhf,
    cbrt cbrtf, ceil ceilf, cos cosf, cosh coshf, erf erff, erfc erfcf, exp expf, exp10 exp10f,
    exp2 exp2f, expm1 expm1f, fabs fabsf, floor floorf, j0 j0f, j1 j1f, lgamma lgammaf, log logf,
    log10 log10f, log1p log1pf, log2 log2f, rint rintf, round roundf, sin sinf, sinh sinhf,
    sqrt sqrtf, tan tanf, tanh tanhf, tgamma tgammaf, trunc truncf, y0 y0f, y1 y1f);
from_libm!([x, y]: atan2 atan2f, copysign copysignf, fdim fdimf, fmax fmaxf, fmin fminf,
    fmod fmodf, hypot hypotf, nextafter nextafterf, pow powf, remainder remainderf);
from_libm!([x, y, z]: fma fmaf);

/// Defines each function in double and single precision, from one body in which `Real` is the type.
macro_rules! in_both_precisions {
    ($(fn $double:ident, $single:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {
        mod double {
            type Real = f64;
            type Math = libm::Libm<Real>;
            kernel_entries! { "__nv_"; $(fn $double $parameters $(-> $result)? $body)* }
        }
        mod single {
            type Real = f32;
            type Math = libm::Libm<Real>;
            kernel_entries! { "__nv_"; $(fn $single $parameters $(-> $result)? $body)* }
        }
    };
}

in_both_precisions! {
    fn isnand, isnanf(x: Real) -> i32 { x.is_nan().into() }
    fn isinfd, isinff(x: Real) -> i32 { x.is_infinite().into() }
    fn isfinited, finitef(x: Real) -> i32 { x.is_finite().into() }
    fn signbitd, signbitf(x: Real) -> i32 { x.is_sign_negative().into() }
    fn rsqrt, rsqrtf(x: Real) -> Real { Math::sqrt(x).recip() }
    fn nearbyint, nearbyintf(x: Real) -> Real { Math::rint(x) }
    fn llrint, llrintf(x: Real) -> i64 { Math::rint(x) as i64 }
    fn llround, llroundf(x: Real) -> i64 { Math::round(x) as i64 }
    fn ilogb, ilogbf(x: Real) -> i32 { Math::ilogb(x) }
    fn ldexp, ldexpf(x: Real, power: i32) -> Real { Math::ldexp(x, power) }
    fn scalbn, scalbnf(x: Real, power: i32) -> Real { Math::scalbn(x, power) }
    fn powi, powif(x: Real, power: i32) -> Real { Math::pow(x, power as Real) }
    fn jn, jnf(order: i32, x: Real) -> Real { Math::jn(order, x) }
    fn yn, ynf(order: i32, x: Real) -> Real { Math::yn(order, x) }
    fn sincos, sincosf(x: Real, sine: &mut Real, cosine: &mut Real) {
        (*sine, *cosine) = Math::sincos(x);
    }
    fn logb, logbf(x: Real) -> Real {
        if x.is_finite() && x != 0.0 { Math::ilogb(x) as Real } else { Math::log2(x.abs()) }
    }
    fn frexp, frexpf(x: Real, power: &mut i32) -> Real {
        let fraction;
        (fraction, *power) = Math::frexp(x);
        fraction
    }
    fn modf, modff(x: Real, whole: &mut Real) -> Real {
        let fraction;
        (fraction, *whole) = Math::modf(x);
        fraction
    }
    fn remquo, remquof(x: Real, y: Real, quotient: &mut i32) -> Real {
        let rest;
        (rest, *quotient) = Math::remquo(x, y);
        rest
    }
}

/// Defines the approximations that `-ffast-math` selects, as the exact functions.
macro_rules! approximations {
    ($($fast:ident $exact:ident),+) => {
        kernel_entries! { "__nv_"; $(fn $fast(x: f32) -> f32 { libm::$exact(x) })+ }
    };
}

approximations!(fast_sinf sinf, fast_cosf cosf, fast_tanf tanf, fast_expf expf, fast_exp10f exp10f,
    fast_logf logf, fast_log2f log2f, fast_log10f log10f);

kernel_entries! { "__nv_";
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

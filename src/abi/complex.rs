//! The helpers for complex arithmetic, which clang's headers supply only with `complex.h`.
//!
//! Generated code expects a pair of floats as LLVM's own `{ float, float }`. Only Rust's calling
//! convention returns that; `extern "C"` packs it into integers.

use crate::omp::complex::{product, quotient};

macro_rules! complex_entries {
    ($($name:ident: $part:ty = $operation:ident;)*) => {$(
        #[cfg_attr(gpu, unsafe(no_mangle))]
        #[cfg_attr(not(gpu), unsafe(export_name = concat!("warpstack_simulated_", stringify!($name))))]
        fn $name(a: $part, b: $part, c: $part, d: $part) -> ($part, $part) {
            let (real, imaginary) = $operation((a.into(), b.into()), (c.into(), d.into()));
            (real as $part, imaginary as $part)
        }
    )*};
}

complex_entries! {
    __mulsc3: f32 = product;
    __muldc3: f64 = product;
    __divsc3: f32 = quotient;
    __divdc3: f64 = quotient;
}

//! Complex products and quotients, with the infinities of C's Annex G: a number with an infinite
//! part is an infinity, even if its other part is not a number.

/// The real and the imaginary part.
pub type Complex = (f64, f64);

fn is_infinite((real, imaginary): Complex) -> bool {
    real.is_infinite() || imaginary.is_infinite()
}

fn is_finite((real, imaginary): Complex) -> bool {
    real.is_finite() && imaginary.is_finite()
}

fn is_lost((real, imaginary): Complex) -> bool {
    real.is_nan() && imaginary.is_nan()
}

fn map((real, imaginary): Complex, each: impl Fn(f64) -> f64) -> Complex {
    (each(real), each(imaginary))
}

/// A number without NaNs that points the same way. An infinity's is finite.
fn direction(number: Complex) -> Complex {
    map(number, |part| match is_infinite(number) {
        true => f64::from(u8::from(part.is_infinite())).copysign(part),
        false if part.is_nan() => 0.0,
        false => part,
    })
}

fn times((a, b): Complex, (c, d): Complex) -> Complex {
    (a * c - b * d, a * d + b * c)
}

/// `left * right`.
pub fn product(left: Complex, right: Complex) -> Complex {
    let plain = times(left, right);
    if !is_lost(plain) {
        return plain;
    }
    let towards = times(direction(left), direction(right));
    let infinite = is_infinite(left) || is_infinite(right) || is_infinite(towards);
    if infinite { map(towards, |part| part * f64::INFINITY) } else { plain }
}

/// The binary exponent of the larger part, within the range in which its negation is one too.
fn exponent((real, imaginary): Complex) -> i32 {
    ((real.abs().max(imaginary.abs()).to_bits() >> 52) as i32 - 1023).clamp(-1022, 1022)
}

fn scaled(number: Complex, exponent: i32) -> Complex {
    map(number, |part| part * f64::from_bits(((1023 + exponent) as u64) << 52))
}

/// `left / right`.
pub fn quotient(left: Complex, right: Complex) -> Complex {
    // With both near 1, no step overflows unless the result does.
    let (above, below) = (exponent(left), exponent(right));
    let (c, d) = scaled(right, -below);
    let ratio = map(times(scaled(left, -above), (c, -d)), |part| part / (c * c + d * d));
    let shift = above - below;
    let plain = scaled(scaled(ratio, shift / 2), shift - shift / 2);
    if !is_lost(plain) {
        return plain;
    }
    let towards = times(direction(left), direction((right.0, -right.1)));
    if right == (0.0, 0.0) {
        map(left, |part| part * f64::INFINITY.copysign(right.0))
    } else if is_infinite(left) && is_finite(right) {
        map(towards, |part| part * f64::INFINITY)
    } else if is_infinite(right) && is_finite(left) {
        map(towards, |part| 0f64.copysign(part))
    } else {
        plain
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    const INFINITY: Complex = (f64::INFINITY, f64::NAN);

    #[test]
    fn a_quotient_is_right_at_both_ends_of_the_range() {
        for size in [1.0, f64::MIN_POSITIVE / 1024.0, 2f64.powi(1019)] {
            let sized = |number| map(number, |part| part * size);
            assert_eq!(quotient(sized((-5.0, 10.0)), sized((3.0, 4.0))), (1.0, 2.0));
            assert_eq!(quotient(sized((-5.0, 10.0)), (3.0, 4.0)), sized((1.0, 2.0)));
        }
    }

    #[test]
    fn infinities_stay_infinite() {
        assert!(is_infinite(product(INFINITY, (2.0, 0.0))));
        assert!(is_infinite(product((f64::MAX, f64::NAN), (f64::MAX, 1.0))));
        assert!(is_infinite(quotient(INFINITY, (2.0, 3.0))));
        assert!(is_infinite(quotient((1.0, 0.0), (0.0, 0.0))));
        assert_eq!(quotient((f64::MAX, f64::MAX), (f64::INFINITY, f64::INFINITY)), (0.0, 0.0));
        assert!(is_lost(product(INFINITY, (0.0, 0.0))) && is_lost(quotient(INFINITY, INFINITY)));
        assert!(is_lost(quotient((0.0, 0.0), (0.0, 0.0))));
    }
}

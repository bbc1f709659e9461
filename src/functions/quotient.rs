//! The double nearest to a quotient of integers, such as a decimal or a mean.
//!
//! Converting both integers and then dividing rounds up to three times, and can be off by a unit in
//! the last place: 0.9999999999999999 would become 1.

use arrow::datatypes::i256;

/// Integers up to this size are doubles exactly.
const EXACT_IN_DOUBLE: u128 = 1 << f64::MANTISSA_DIGITS;

/// The bits that an integer quotient needs for correct rounding: a double's, the bit that decides
/// the rounding, and a sticky bit that tells whether anything follows.
const QUOTIENT_BITS: u32 = f64::MANTISSA_DIGITS + 2;

/// `numerator / denominator`, where the denominator is positive.
#[inline]
pub(crate) fn nearest_double(numerator: i128, denominator: i128) -> f64 {
    // One division of two exact doubles is correctly rounded.
    if numerator.unsigned_abs() <= EXACT_IN_DOUBLE && denominator.unsigned_abs() <= EXACT_IN_DOUBLE
    {
        return numerator as i64 as f64 / denominator as i64 as f64;
    }
    by_long_division(numerator, denominator)
}

fn by_long_division(numerator: i128, denominator: i128) -> f64 {
    let divisor = denominator.unsigned_abs();
    if numerator == 0 || divisor.leading_zeros() < QUOTIENT_BITS {
        return nearest_double_of_wide(i256::from_i128(numerator), i256::from_i128(denominator));
    }
    let shift = numerator.unsigned_abs().leading_zeros();
    let dividend = numerator.unsigned_abs() << shift;
    let whole = dividend / divisor;
    let magnitude = rounded(whole, whole * divisor != dividend, shift.cast_signed());
    if numerator < 0 { -magnitude } else { magnitude }
}

/// As [`nearest_double`], for integers of up to 192 bits.
pub(crate) fn nearest_double_of_wide(numerator: i256, denominator: i256) -> f64 {
    if numerator == i256::ZERO {
        return 0.0;
    }
    let mut dividend = numerator.wrapping_abs();
    let mut divisor = denominator;
    // Scales by `2^shift`, so that the integer quotient has at least `QUOTIENT_BITS` bits.
    let shift = (QUOTIENT_BITS + dividend.leading_zeros()).cast_signed()
        - divisor.leading_zeros().cast_signed();
    if shift >= 0 {
        dividend = dividend << shift as u8;
    } else {
        divisor = divisor << shift.unsigned_abs() as u8;
    }
    let whole = dividend / divisor;
    let magnitude = rounded(whole.as_i128().unsigned_abs(), whole * divisor != dividend, shift);
    if numerator.is_negative() { -magnitude } else { magnitude }
}

/// `whole / 2^shift`. A remainder sets the last bit, so that what is just over a tie is no tie.
fn rounded(whole: u128, has_remainder: bool, shift: i32) -> f64 {
    libm::scalbn((whole | u128::from(has_remainder)) as f64, -shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_of_every_length_and_scale_agree_with_their_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for scale in 0..=38 {
            for bits in 0..127 {
                // The first lies midway between two doubles, if it is long enough.
                let tie = (1 << bits) + (1_i128 << bits >> f64::MANTISSA_DIGITS);
                let one = 10_i128.pow(scale);
                let scaled_tie = tie.checked_mul(one).unwrap_or(tie);
                let random = rng.i128(..) >> bits;
                for digits in [scaled_tie - 1, scaled_tie, scaled_tie + 1, random, -(random / 2)] {
                    let expected: f64 = format!("{digits}e-{scale}").parse().unwrap();
                    assert_eq!(nearest_double(digits, one), expected, "{digits}e-{scale}");
                    let widen = |number| i256::from_i128(number) * i256::from(i64::MAX);
                    assert_eq!(nearest_double_of_wide(widen(digits), widen(one)), expected);
                }
            }
        }
    }
}

//! Signs, powers, logarithms and angles. An argument outside a function's domain gives NaN.

use std::cmp::Ordering;
use std::f64::consts::PI;

use arrow::array::ArrayRef;

use super::{exact_reader, map_exact, same_number};
use crate::Result;
use crate::data::Type::{Boolean, Double, Float, TinyInt};
use crate::functions::scalar::Scalars;
use crate::functions::{Call, Signature};

/// Adds functions from DOUBLE to DOUBLE.
macro_rules! of_one_double {
    ($functions:ident, $(($name:literal, $compute:expr, $doc:literal),)*) => {
        $($functions
            .add($name, $doc)
            .form([Double], Double, |call| call.map1::<f64, f64>($compute));)*
    };
}

pub(super) fn register(functions: &mut Scalars) {
    register_signs(functions);
    of_one_double!(
        functions,
        ("sqrt", f64::sqrt, "The square root."),
        ("cbrt", f64::cbrt, "The cube root."),
        ("exp", f64::exp, "The number e raised to a power."),
        ("ln", f64::ln, "The natural logarithm."),
        ("log2", f64::log2, "The logarithm to base 2."),
        ("log10", f64::log10, "The logarithm to base 10."),
        ("sin", f64::sin, "The sine of an angle in radians."),
        ("cos", f64::cos, "The cosine of an angle in radians."),
        ("tan", f64::tan, "The tangent of an angle in radians."),
        ("cot", |x| 1.0 / x.tan(), "The cotangent of an angle in radians."),
        ("asin", f64::asin, "The angle in radians that has this sine."),
        ("acos", f64::acos, "The angle in radians that has this cosine."),
        ("atan", f64::atan, "The angle in radians that has this tangent."),
        ("sinh", f64::sinh, "The hyperbolic sine."),
        ("cosh", f64::cosh, "The hyperbolic cosine."),
        ("tanh", f64::tanh, "The hyperbolic tangent."),
        ("asinh", libm::asinh, "The inverse hyperbolic sine."),
        ("acosh", libm::acosh, "The inverse hyperbolic cosine."),
        ("atanh", libm::atanh, "The inverse hyperbolic tangent."),
        ("degrees", f64::to_degrees, "Converts radians to degrees."),
        ("radians", f64::to_radians, "Converts degrees to radians."),
        ("gamma", libm::tgamma, "The gamma function: `gamma(n)` is the factorial of `n - 1`."),
        ("lgamma", libm::lgamma, "The natural logarithm of the gamma function."),
        ("even", next_even, "Rounds away from zero to an even number."),
    );
    functions
        .add("log", "The logarithm to base 10, or to the base given first.")
        .form([Double], Double, |call| call.map1(f64::log10))
        .form([Double, Double], Double, |call| {
            call.map2(|base: f64, x: f64| x.log10() / base.log10())
        });
    functions
        .add("pow", "The first number raised to the power of the second.")
        .aliases(&["power", "**", "^"])
        .form([Double, Double], Double, |call| call.map2(f64::powf));
    functions.add("atan2", "The angle in radians of a point, given as `y` and then `x`.").form(
        [Double, Double],
        Double,
        |call| call.map2(f64::atan2),
    );
    functions
        .add("fdiv", "The quotient, rounded down.")
        .form([Double, Double], Double, |call| call.map2(|a: f64, b: f64| (a / b).floor()));
    functions.add("fmod", "The remainder of a division, with the sign of the divisor.").form(
        [Double, Double],
        Double,
        |call| call.map2(floored_remainder),
    );
    functions
        .add("nextafter", "The floating-point number next to the first, toward the second.")
        .form([Double, Double], Double, |call| call.map2(libm::nextafter))
        .form([Float, Float], Float, |call| {
            call.map2(|from: f64, to: f64| f64::from(libm::nextafterf(from as f32, to as f32)))
        });
    functions.add("pi", "The number π.").form([], Double, |call| call.map_rows(|_| PI));
    functions.add("random", "A random number from 0 up to, but not including, 1.").volatile().form(
        [],
        Double,
        |call| call.map_rows(|_| fastrand::f64()),
    );
}

fn register_signs(functions: &mut Scalars) {
    functions.add("abs", "The number without its sign.").aliases(&["@"]).generic(
        "(number) -> number",
        same_number,
        abs,
    );
    functions.add("sign", "-1, 0 or 1, as the number is negative, zero or positive.").generic(
        "(number) -> TINYINT",
        |operands| Ok(same_number(operands)?.map(|same| Signature::new(same.parameters, TinyInt))),
        sign,
    );
    functions.add("signbit", "Whether the sign bit is set, as it is in -0.0.").form(
        [Double],
        Boolean,
        |call| call.map1(f64::is_sign_negative),
    );
    functions
        .add("isnan", "Whether the value is NaN.")
        .form([Double], Boolean, |call| call.map1(f64::is_nan));
    functions
        .add("isinf", "Whether the value is infinite.")
        .form([Double], Boolean, |call| call.map1(f64::is_infinite));
    functions.add("isfinite", "Whether the value is neither infinite nor NaN.").form(
        [Double],
        Boolean,
        |call| call.map1(f64::is_finite),
    );
}

fn abs(call: &Call) -> Result<ArrayRef> {
    if call.returns.is_float() {
        return call.map1(f64::abs);
    }
    let value = exact_reader(call, 0);
    map_exact(call, "abs", |row| Ok(value(row).checked_abs()))
}

fn sign(call: &Call) -> Result<ArrayRef> {
    if call.types[0].is_float() {
        return call.map1(|x: f64| x.partial_cmp(&0.0).unwrap_or(Ordering::Equal) as i64);
    }
    let value = exact_reader(call, 0);
    call.map_rows(|row| value(row).signum() as i64)
}

fn next_even(x: f64) -> f64 {
    let whole = x.abs().ceil();
    let even = if whole % 2.0 == 1.0 { whole + 1.0 } else { whole };
    even.copysign(x)
}

fn floored_remainder(dividend: f64, divisor: f64) -> f64 {
    let truncated = dividend % divisor;
    let has_other_sign = truncated != 0.0 && (truncated < 0.0) != (divisor < 0.0);
    if has_other_sign { truncated + divisor } else { truncated }
}

//! Rounding to a number of decimal places. Integers and decimals are rounded exactly.

use arrow::array::ArrayRef;

use super::{exact_reader, map_exact};
use crate::data::{MAX_PRECISION, Type, Vector};
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast};
use crate::functions::coercion::Operand;
use crate::functions::scalar::Scalars;
use crate::functions::scalar::operands::{
    SIGNED_INTEGERS, all_become, cheapest_type, float_type, number_type,
};
use crate::functions::{Call, Environment, Signature};
use crate::{Error, Result};

const WHOLE: &str = "(number) -> number";
const TO_PLACES: &str = "(number[, BIGINT]) -> number";

pub(super) fn register(functions: &mut Scalars) {
    functions.add("floor", "Rounds down to a whole number.").generic(
        WHOLE,
        |operands| signature(operands, Mode::Down),
        |call| round(call, Mode::Down),
    );
    functions.add("ceil", "Rounds up to a whole number.").aliases(&["ceiling"]).generic(
        WHOLE,
        |operands| signature(operands, Mode::Up),
        |call| round(call, Mode::Up),
    );
    functions.add("trunc", "Rounds toward zero, to a number of places or to none.").generic(
        TO_PLACES,
        |operands| signature(operands, Mode::TowardZero),
        |call| round(call, Mode::TowardZero),
    );
    functions
        .add("round", "Rounds to a number of places or to none; a half goes away from zero.")
        .generic(
            TO_PLACES,
            |operands| signature(operands, Mode::HalfAway),
            |call| round(call, Mode::HalfAway),
        );
    functions
        .add(
            "round_even",
            "Rounds to a number of places or to none; a half goes to the even digit.",
        )
        .aliases(&["roundbankers"])
        .generic(
            TO_PLACES,
            |operands| signature(operands, Mode::HalfEven),
            |call| round(call, Mode::HalfEven),
        );
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Down,
    Up,
    TowardZero,
    HalfAway,
    HalfEven,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Self::Down => "floor",
            Self::Up => "ceil",
            Self::TowardZero => "trunc",
            Self::HalfAway => "round",
            Self::HalfEven => "round_even",
        }
    }

    fn whole(self, x: f64) -> f64 {
        match self {
            Self::Down => x.floor(),
            Self::Up => x.ceil(),
            Self::TowardZero => x.trunc(),
            Self::HalfAway => x.round(),
            Self::HalfEven => x.round_ties_even(),
        }
    }

    /// Rounds a number that has been scaled by a power of ten. Scaling can make a false tie: the
    /// double for 2.675 is a little less than that, yet times 100 it is 267.5. So a tie is decided
    /// by the sign of the error of the scaling, which `lost` gives.
    fn of_scaled(self, scaled: f64, lost: impl Fn(f64) -> f64) -> f64 {
        if self == Self::TowardZero || scaled.fract().abs() != 0.5 {
            return self.whole(scaled);
        }
        match lost(scaled) {
            0.0 => self.whole(scaled),
            ..0.0 => scaled.floor(),
            _ => scaled.ceil(),
        }
    }

    /// `value / divisor`, rounded in this mode.
    fn quotient(self, value: i128, divisor: i128) -> i128 {
        let quotient = value / divisor;
        let rest = value % divisor;
        let against_half = rest.abs().cmp(&(divisor - rest.abs()));
        let goes_away = match self {
            Self::Down => rest < 0,
            Self::Up => rest > 0,
            Self::TowardZero => false,
            Self::HalfAway => against_half.is_ge(),
            Self::HalfEven => against_half.is_gt() || against_half.is_eq() && quotient % 2 != 0,
        };
        if goes_away { quotient + value.signum() } else { quotient }
    }
}

fn signature(operands: &[Operand], mode: Mode) -> Result<Option<Signature>> {
    let Some((number, places)) = operands.split_at_checked(1) else { return Ok(None) };
    let takes_places = !matches!(mode, Mode::Down | Mode::Up);
    if places.len() > usize::from(takes_places) || !all_become(places, &Type::BigInt) {
        return Ok(None);
    }
    let parameter = match (&number[0].ty, mode) {
        (Type::Decimal { .. }, _) => Some(number[0].ty.clone()),
        (_, Mode::Down | Mode::Up) => float_type(number),
        // Quoted digits may have a fraction.
        (Type::Varchar, _) => float_type(number),
        (_, Mode::TowardZero) => number_type(number),
        _ => cheapest_type(number, &SIGNED_INTEGERS).or_else(|| float_type(number)),
    };
    let Some(parameter) = parameter else { return Ok(None) };
    let returns = match parameter {
        Type::Decimal { precision, scale } => {
            let places = places.first().map_or(Ok(0), constant_places)?;
            // A fraction that is dropped leaves room for the carry; without one, a digit is added.
            let needs_carry_digit = scale == 0 && places < 0 && mode != Mode::TowardZero;
            let precision = (precision + u8::from(needs_carry_digit)).min(MAX_PRECISION);
            Type::decimal(precision, places.clamp(0, scale.into()) as u8)
        }
        _ => parameter.clone(),
    };
    let parameters = [parameter, Type::BigInt];
    Ok(Some(Signature::new(&parameters[..operands.len()], returns)))
}

/// The places decide the scale of the result, so the plan must know them.
fn constant_places(places: &Operand) -> Result<i64> {
    let Some(constant) = &places.constant else {
        return Err(Error::types("a DECIMAL can be rounded only to a constant number of places")
            .with_hint("cast it to DOUBLE first".to_owned()));
    };
    // The places may be quoted, and must be read as the kernel will get them.
    let environment = Environment::starting_now(Tz::UTC);
    let count = cast(&constant.array, &places.ty, &Type::BigInt, OnFailure::Error, &environment)?;
    Ok(Vector::constant(count).get::<i64>(0).unwrap_or(0))
}

fn round(call: &Call, mode: Mode) -> Result<ArrayRef> {
    let places = (call.args.len() > 1).then(|| call.reader::<i64>(1));
    let Some((_, scale)) = call.types[0].as_decimal() else {
        return match places {
            None => call.map1(|x: f64| mode.whole(x)),
            Some(_) => round_floats(call, mode),
        };
    };
    let value = exact_reader(call, 0);
    map_exact(call, mode.name(), |row| {
        let places = places.as_ref().map_or(0, |places| places(row)).min(scale.into());
        // Dropping more digits than any number has leaves nothing.
        let Some(divisor) = power_of_ten(i64::from(scale).saturating_sub(places)) else {
            return Ok(Some(0));
        };
        let zeros = power_of_ten(-places).unwrap_or(1);
        Ok(mode.quotient(value(row), divisor).checked_mul(zeros))
    })
}

fn power_of_ten(exponent: i64) -> Option<i128> {
    10_i128.checked_pow(exponent.try_into().ok()?)
}

fn round_floats(call: &Call, mode: Mode) -> Result<ArrayRef> {
    let is_single = *call.returns == Type::Float;
    let mut last_places = 0;
    let mut factor = 1.0;
    call.map2(|x: f64, places: i64| {
        if places != last_places {
            last_places = places;
            factor = 10_f64.powf(places.unsigned_abs() as f64);
        }
        let rounded = match places {
            0.. => mode.of_scaled(x * factor, |scaled| x.mul_add(factor, -scaled)) / factor,
            // Past the greatest power of ten, DuckDB's `trunc` keeps `x`, and its `round` gives 0.
            _ if factor.is_infinite() && mode == Mode::TowardZero => x,
            _ if factor.is_infinite() && x.is_finite() => 0.0,
            _ => mode.of_scaled(x / factor, |scaled| (-scaled).mul_add(factor, x)) * factor,
        };
        // Scaling overflows only if `x` has no digits that far down.
        let rounded = if rounded.is_finite() { rounded } else { x };
        if is_single { f64::from(rounded as f32) } else { rounded }
    })
}

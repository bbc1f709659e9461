//! The arithmetic operators over numbers.
//!
//! A loop computes every row, NULL or not, and never branches on a failure: it only notes that one
//! happened. The row to blame is looked up afterwards, and may turn out to be NULL.

use std::ops::{Add, Mul, Sub};

use arrow::array::{ArrayRef, new_null_array};

use super::{overflow, same_number, shown};
use crate::data::{Element, MAX_PRECISION, Physical, Storable, Type, Vector};
use crate::functions::coercion::Operand;
use crate::functions::scalar::operands::{float_type, number_type, uniform};
use crate::functions::scalar::{Scalars, is_valid};
use crate::functions::{Call, Signature};
use crate::{Error, Result};

const UNARY: &str = "(number) -> number";
const BINARY: &str = "(number, number) -> number";

/// If neither factor has more digits than this, their product has no more either, as in DuckDB.
const SHORT_PRECISION: u8 = 18;

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("+", "The sum of two values.")
        .aliases(&["add"])
        .generic(BINARY, sum_signature, add)
        .generic(UNARY, same_number, |call| call.args[0].expand(call.rows));
    functions
        .add("-", "The difference of two values, or the negative of one.")
        .aliases(&["subtract"])
        .generic(BINARY, sum_signature, subtract)
        .generic(UNARY, same_number, negate);
    functions.add("*", "The product of two values.").aliases(&["multiply"]).generic(
        BINARY,
        product_signature,
        multiply,
    );
    functions.add("/", "The quotient with its fraction: `7 / 2` is 3.5.").generic(
        "(number, number) -> DOUBLE",
        |operands| Ok(float_type(operands).map(pair_of)),
        |call| Ok(floats(call, |a, b| a / b)),
    );
    functions
        .add("//", "The quotient, cut toward zero if both numbers are integers.")
        .aliases(&["divide"])
        .generic(BINARY, |operands| Ok(number_type(operands).map(pair_of)), divide);
    functions
        .add("%", "The remainder of a division, with the sign of the dividend.")
        .aliases(&["mod"])
        .generic(BINARY, remainder_signature, remainder);
}

fn pair_of(ty: Type) -> Signature {
    uniform(2, ty)
}

/// The precision and scale of a DECIMAL. While a type is worked out, the precision may be more than
/// a DECIMAL can have.
#[derive(Clone, Copy)]
struct Digits {
    precision: u8,
    scale: u8,
}

impl Digits {
    /// An integer counts as a decimal of scale 0.
    fn of(ty: &Type) -> Option<Self> {
        ty.as_decimal().map(|(precision, scale)| Self { precision, scale })
    }

    /// The same digits before the point, with a `scale` that is no less.
    fn with_scale(self, scale: u8) -> Self {
        Self { precision: self.precision - self.scale + scale, scale }
    }

    /// The DECIMAL with these digits, or with as many as it can have.
    fn ty(self) -> Type {
        Type::decimal(self.precision.min(MAX_PRECISION), self.scale)
    }
}

/// The signature of a binary operator. `decimal` decides if a decimal meets an exact number.
fn binary_signature(
    operands: &[Operand],
    decimal: impl Fn(Digits, Digits) -> Result<Signature>,
) -> Result<Option<Signature>> {
    let [Operand { ty: a, .. }, Operand { ty: b, .. }] = operands else { return Ok(None) };
    if matches!(a, Type::Decimal { .. }) || matches!(b, Type::Decimal { .. }) {
        if *a == Type::Null || *b == Type::Null {
            return Ok(Some(Signature::new([a.clone(), b.clone()], Type::Null)));
        }
        if let (Some(a), Some(b)) = (Digits::of(a), Digits::of(b)) {
            return decimal(a, b).map(Some);
        }
    }
    Ok(number_type(operands).map(pair_of))
}

/// Two decimals brought to the larger of their scales.
struct Aligned {
    parameters: [Type; 2],
    /// The digits that hold either.
    common: Digits,
}

fn aligned(a: Digits, b: Digits) -> Aligned {
    let scale = a.scale.max(b.scale);
    let a = a.with_scale(scale);
    let b = b.with_scale(scale);
    let common = Digits { precision: a.precision.max(b.precision), scale };
    Aligned { parameters: [a.ty(), b.ty()], common }
}

fn sum_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let signature = binary_signature(operands, |a, b| {
        let Aligned { parameters, common } = aligned(a, b);
        let with_carry = Digits { precision: common.precision + 1, ..common };
        Ok(Signature::new(parameters, with_carry.ty()))
    })?;
    // Beside an integer a quoted value may be a date, and as an integer it would lose a fraction.
    let has_text = operands.iter().any(Operand::is_text_literal);
    Ok(signature.filter(|signature| !(has_text && signature.returns.is_integer())))
}

fn product_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    binary_signature(operands, |a, b| {
        let parameters = [a, b].map(|digits| Type::decimal(digits.precision, digits.scale));
        let scale = a.scale + b.scale;
        if scale > MAX_PRECISION {
            let [a, b] = parameters;
            let message = format!(
                "the product of {a} and {b} needs {scale} decimal places, and the most is \
                 {MAX_PRECISION}"
            );
            let hint = "cast an operand to DOUBLE, or to a DECIMAL with fewer places";
            return Err(Error::types(message).with_hint(hint.to_owned()));
        }
        let is_short = a.precision.max(b.precision) <= SHORT_PRECISION && scale < SHORT_PRECISION;
        let most = if is_short { SHORT_PRECISION } else { MAX_PRECISION };
        Ok(Signature::new(parameters, Type::decimal((a.precision + b.precision).min(most), scale)))
    })
}

fn remainder_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    binary_signature(operands, |a, b| {
        let Aligned { parameters, common } = aligned(a, b);
        Ok(if common.precision > MAX_PRECISION {
            pair_of(Type::Double)
        } else {
            Signature::new(parameters, common.ty())
        })
    })
}

/// Zero if a row was computed well. A word rather than a `bool`, so that loops vectorise.
type Fault = u64;

fn add(call: &Call) -> Result<ArrayRef> {
    let narrow = |a: i64, b: i64| {
        let sum = a.wrapping_add(b);
        // The sum has wrapped if its sign differs from both operands'.
        (sum, ((a ^ sum) & (b ^ sum)) as Fault >> 63)
    };
    apply(call, "+", narrow, i128::checked_add, f64::add)
}

fn subtract(call: &Call) -> Result<ArrayRef> {
    let narrow = |a: i64, b: i64| {
        let difference = a.wrapping_sub(b);
        // The difference has wrapped if the operands' signs differ, and its own differs from `a`'s.
        (difference, ((a ^ b) & (a ^ difference)) as Fault >> 63)
    };
    apply(call, "-", narrow, i128::checked_sub, f64::sub)
}

fn multiply(call: &Call) -> Result<ArrayRef> {
    let narrow = |a: i64, b: i64| {
        let (product, wrapped) = a.overflowing_mul(b);
        (product, Fault::from(wrapped))
    };
    let wide = |a: i128, b: i128| match (i64::try_from(a), i64::try_from(b)) {
        // One machine instruction, which cannot overflow.
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    };
    apply(call, "*", narrow, wide, f64::mul)
}

fn divide(call: &Call) -> Result<ArrayRef> {
    if call.returns.is_float() {
        let divisor = call.reader::<f64>(1);
        let nulls = call.nulls();
        let divides_by_zero = |&row: &usize| divisor(row) == 0.0 && is_valid(&nulls, row);
        if let Some(row) = (0..call.rows).find(divides_by_zero) {
            return Err(division_by_zero(call, "//", row));
        }
    }
    apply(call, "//", |a, b| faulted(a.checked_div(b)), i128::checked_div, |a, b| a / b)
}

fn remainder(call: &Call) -> Result<ArrayRef> {
    let narrow = |a: i64, b: i64| faulted((b != 0).then(|| a.wrapping_rem(b)));
    apply(call, "%", narrow, i128::checked_rem, |a, b| a % b)
}

fn negate(call: &Call) -> Result<ArrayRef> {
    let zero = match call.returns.physical() {
        // Unlike 0.0, this turns 0.0 into −0.0.
        Physical::F64 => Vector::of(-0.0),
        Physical::I128 => Vector::of(0_i128),
        _ => Vector::of(0_i64),
    };
    let args = [zero, call.args[0].clone()];
    let types = [call.returns.clone(), call.returns.clone()];
    subtract(&Call { args: &args, types: &types, ..*call })
}

#[inline(always)]
fn faulted<T: Default>(result: Option<T>) -> (T, Fault) {
    result.map_or((T::default(), 1), |value| (value, 0))
}

/// Runs an operator's body for `i64`, `i128` or `f64`, as the result type is stored, and checks
/// the range.
#[inline(always)]
fn apply(
    call: &Call,
    symbol: &str,
    narrow: impl Fn(i64, i64) -> (i64, Fault),
    wide: impl Fn(i128, i128) -> Option<i128>,
    float: impl Fn(f64, f64) -> f64,
) -> Result<ArrayRef> {
    if call.returns.is_float() {
        return Ok(floats(call, float));
    }
    let Some((min, max)) = call.returns.exact_range() else {
        return Ok(new_null_array(&call.returns.storage(), call.rows));
    };
    if call.returns.physical() == Physical::I128 {
        return exact(call, symbol, |a, b| {
            let (value, fault) = faulted(wide(a, b));
            (value, fault | Fault::from((value < min) | (value > max)))
        });
    }
    // An integer type has 2^n values, so `value - min` is in range if no higher bit is set.
    let outside = !((max - min) as u64);
    let min = min as i64;
    exact(call, symbol, |a, b| {
        let (value, fault) = narrow(a, b);
        (value, fault | (value.wrapping_sub(min) as u64 & outside))
    })
}

#[inline(always)]
fn floats(call: &Call, op: impl Fn(f64, f64) -> f64) -> ArrayRef {
    let (values, _) = match call.returns {
        Type::Float => each_pair(call, |a, b| (f64::from(op(a, b) as f32), 0)),
        _ => each_pair(call, |a, b| (op(a, b), 0)),
    };
    f64::finish(values, call.nulls())
}

#[inline(always)]
fn exact<'a, T>(call: &Call<'a>, symbol: &str, op: impl Fn(T, T) -> (T, Fault)) -> Result<ArrayRef>
where
    T: Element<'a, Reader = &'a [T]> + Storable<Values = Vec<T>> + Default + PartialEq + 'a,
{
    let (values, fault) = each_pair(call, &op);
    if fault != 0 {
        for row in 0..call.rows {
            let (Some(a), Some(b)) = (call.args[0].get(row), call.args[1].get(row)) else {
                continue;
            };
            let (_, fault_of_row) = op(a, b);
            if fault_of_row != 0 {
                let blame = if b == T::default() { division_by_zero } else { overflow };
                return Err(blame(call, symbol, row));
            }
        }
    }
    Ok(T::finish(values, call.nulls()))
}

/// The result for every row, and the union of the faults.
#[inline(always)]
fn each_pair<'a, T>(call: &Call<'a>, op: impl Fn(T, T) -> (T, Fault)) -> (Vec<T>, Fault)
where
    T: Element<'a, Reader = &'a [T]> + Default + 'a,
{
    let left = &call.args[0];
    let right = &call.args[1];
    let a = T::reader(&left.array);
    let b = T::reader(&right.array);
    let mut values = vec![T::default(); call.rows];
    let fault = match (left.is_constant, right.is_constant) {
        (false, false) => fill(&mut values, a.iter().zip(b).map(|(&a, &b)| op(a, b))),
        (false, true) => {
            let b = b[0];
            fill(&mut values, a.iter().map(|&a| op(a, b)))
        }
        (true, false) => {
            let a = a[0];
            fill(&mut values, b.iter().map(|&b| op(a, b)))
        }
        (true, true) => fill(&mut values, std::iter::repeat(op(a[0], b[0]))),
    };
    (values, fault)
}

#[inline(always)]
fn fill<T>(values: &mut [T], results: impl Iterator<Item = (T, Fault)>) -> Fault {
    let mut faults = 0;
    for (slot, (value, fault)) in values.iter_mut().zip(results) {
        *slot = value;
        faults |= fault;
    }
    faults
}

fn division_by_zero(call: &Call, symbol: &str, row: usize) -> Error {
    Error::value(format!("division by zero in {}", shown(call, symbol, row)))
        .with_hint("`nullif(divisor, 0)` gives NULL for such rows".to_owned())
}

//! Signatures that several families of aggregates share, and the checks of constant arguments.

use arrow::array::Array;

use crate::data::{Type, Vector};
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast};
use crate::functions::coercion::Operand;
use crate::functions::{Environment, Signature};
use crate::{Error, Result};

/// The signature for one operand of any type. `returns` is given that type.
pub(super) fn of_any(operands: &[Operand], returns: fn(Type) -> Type) -> Option<Signature> {
    let [value] = operands else { return None };
    Some(Signature::new([value.ty.clone()], returns(value.ty.clone())))
}

pub(super) fn same_type(operands: &[Operand]) -> Result<Option<Signature>> {
    Ok(of_any(operands, |ty| ty))
}

/// The signature for `VALUES` operands of any type and then a count, which gives a list of the
/// first.
pub(super) fn values_and_count<const VALUES: usize>(
    operands: &[Operand],
) -> Result<Option<Signature>> {
    let Some((values, [count])) = operands.split_at_checked(VALUES) else { return Ok(None) };
    let Some(constant) = constant_as(count, &Type::BigInt, "the number of values to keep")? else {
        return Ok(None);
    };
    if let Some(count) = constant.get::<i64>(0).filter(|&count| count <= 0) {
        let message = format!("the number of values to keep must be above 0, but is {count}");
        return Err(Error::value(message));
    }
    let parameters: Vec<Type> = values.iter().map(|v| v.ty.clone()).chain([Type::BigInt]).collect();
    Ok(Some(Signature::new(parameters, Type::list(values[0].ty.clone()))))
}

/// The value of `operand`, which must be a constant and not NULL. `None` if it does not convert
/// to `ty`. `role` names it in errors.
pub(super) fn constant_as(operand: &Operand, ty: &Type, role: &str) -> Result<Option<Vector>> {
    if operand.cost_as(ty).is_none() {
        return Ok(None);
    }
    let value = require_constant(operand, role)?;
    if value.array.is_null(0) {
        return Err(Error::value(format!("{role} cannot be NULL")));
    }
    // Only numbers are asked for, and those are the same in every time zone.
    let environment = Environment::starting_now(Tz::UTC);
    let converted = cast(&value.array, &operand.ty, ty, OnFailure::Error, &environment)?;
    Ok(Some(Vector::constant(converted)))
}

pub(super) fn require_constant<'a>(operand: &'a Operand, role: &str) -> Result<&'a Vector> {
    operand.constant.as_ref().ok_or_else(|| Error::types(format!("{role} must be a constant")))
}

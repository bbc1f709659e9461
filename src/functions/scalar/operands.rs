//! Questions about operands that the signatures of several families ask.

use crate::data::Type::{self, *};
use crate::functions::Signature;
use crate::functions::coercion::{Operand, common_operand_type};
use crate::{Error, Result};

pub(super) const SIGNED_INTEGERS: [Type; 5] = [TinyInt, SmallInt, Integer, BigInt, HugeInt];

pub(super) const INTEGERS: [Type; 9] =
    [TinyInt, SmallInt, Integer, BigInt, HugeInt, UTinyInt, USmallInt, UInteger, UBigInt];

/// The type among `candidates` that all `operands` convert to at the least cost.
pub(super) fn cheapest_type<'a>(
    operands: &[Operand],
    candidates: impl IntoIterator<Item = &'a Type>,
) -> Option<Type> {
    let cost = |ty: &Type| operands.iter().map(|operand| operand.cost_as(ty)).sum::<Option<u32>>();
    let possible = candidates.into_iter().filter_map(|ty| Some((cost(ty)?, ty)));
    possible.min_by_key(|(cost, _)| *cost).map(|(_, ty)| ty.clone())
}

/// FLOAT if an operand is one and none is wider, otherwise DOUBLE.
pub(super) fn float_type(operands: &[Operand]) -> Option<Type> {
    cheapest_type(operands, &[Double, Float])
}

/// The integer or floating-point type in which `operands` meet. Decimals meet as DOUBLE.
pub(super) fn number_type(operands: &[Operand]) -> Option<Type> {
    cheapest_type(operands, INTEGERS.iter().chain(&[Double, Float]))
}

/// The type in which all `operands` meet, or an error that names two that do not.
pub(super) fn meeting_type(operands: &[Operand]) -> Result<Type> {
    common_operand_type(operands).map_err(|(a, b)| {
        Error::types(format!("{a} and {b} values cannot be combined"))
            .with_hint("cast them to one type".to_owned())
    })
}

/// The types of `operands`, for a function that takes them as they are.
pub(super) fn own_types(operands: &[Operand]) -> Vec<Type> {
    operands.iter().map(|operand| operand.ty.clone()).collect()
}

/// Whether each of `operands` converts to `ty` implicitly.
pub(super) fn all_become(operands: &[Operand], ty: &Type) -> bool {
    operands.iter().all(|operand| operand.cost_as(ty).is_some())
}

/// A signature of `count` parameters of one type.
pub(super) fn uniform(count: usize, ty: Type) -> Signature {
    Signature::new(vec![ty.clone(); count], ty)
}

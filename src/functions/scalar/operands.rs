//! Questions about operands that the signatures of several families ask.

use crate::data::Type::{self, *};
use crate::functions::coercion::Operand;

pub(super) const INTEGERS: [Type; 9] =
    [TinyInt, SmallInt, Integer, BigInt, HugeInt, UTinyInt, USmallInt, UInteger, UBigInt];

/// The one of `candidates` that all `operands` become at the least cost.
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

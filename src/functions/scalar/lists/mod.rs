//! Functions of lists.
//!
//! A kernel never looks at the element type: it works out which elements each result holds, and
//! Arrow copies them. Where elements are compared, they are read as [`Key`]s.
//!
//! `gather` has the tools for that. The functions are in `access` (elements and slices), `build`,
//! `search`, `sort`, `aggregate` (an aggregate of each list) and `vectors` (distances).
//!
//! [`Key`]: crate::functions::key::Key

mod access;
mod aggregate;
mod build;
mod gather;
mod search;
mod sort;
#[cfg(test)]
mod tests;
mod vectors;

pub(super) use build::{concat, concat_signature};
pub(super) use gather::{Lists, Offsets, Picks, gather};

use super::Scalars;
use super::operands::meeting_type;
use crate::Result;
use crate::data::Type;
use crate::functions::Signature;
use crate::functions::coercion::Operand;

pub(super) fn register(functions: &mut Scalars) {
    access::register(functions);
    aggregate::register(functions);
    build::register(functions);
    search::register(functions);
    sort::register(functions);
    vectors::register(functions);
}

/// The element type of a list operand. A bare NULL passes as a list.
pub(super) fn element_type(operand: &Operand) -> Option<Type> {
    match &operand.ty {
        Type::Null => Some(Type::Null),
        ty => ty.element().cloned(),
    }
}

/// The signature for a list and then `others`. `returns` is given the element type.
fn list_and(operands: &[Operand], others: &[Type], returns: fn(Type) -> Type) -> Option<Signature> {
    let (list, rest) = operands.split_first()?;
    let element = element_type(list)?;
    let fits = rest.iter().zip(others).all(|(operand, ty)| operand.cost_as(ty).is_some());
    let parameters = [&[Type::list(element.clone())], others].concat();
    fits.then(|| Signature::new(parameters, returns(element)))
}

/// The signature for a list and then up to `most` operands of type `ty`.
fn list_and_up_to(
    operands: &[Operand],
    most: usize,
    ty: &Type,
    returns: fn(Type) -> Type,
) -> Option<Signature> {
    let count = operands.len().saturating_sub(1).min(most);
    list_and(operands, &vec![ty.clone(); count], returns)
}

/// One list, and a result of the same type.
fn same_list(operands: &[Operand]) -> Result<Option<Signature>> {
    Ok(list_and(operands, &[], Type::list))
}

/// The type in which `values` and the elements of `lists` meet. `None` if one is not a list.
fn shared_element(lists: &[Operand], values: &[Operand]) -> Result<Option<Type>> {
    let elements = lists.iter().map(|list| element_type(list).map(Operand::of_type));
    let all: Option<Vec<Operand>> = elements.chain(values.iter().cloned().map(Some)).collect();
    all.map(|all| meeting_type(&all)).transpose()
}

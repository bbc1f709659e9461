//! Casts of lists, element by element, and of structs, field by field.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::nullif;

use super::{Cast, can_cast};
use crate::Result;
use crate::data::{Field, Type, list_array, list_parts, same_name, struct_array};
use crate::functions::coercion::is_unnamed;

pub(super) fn cast_lists(cast: Cast, from: &Type, to: &Type) -> Result<ArrayRef> {
    let (offsets, mut elements) = list_parts(cast.array.as_list());
    let nulls = cast.array.nulls();
    if let Some(nulls) = nulls {
        let mut hidden = BooleanBufferBuilder::new(elements.len());
        offsets.lengths().zip(nulls).for_each(|(length, valid)| hidden.append_n(length, !valid));
        elements = nulled(&elements, hidden.finish())?;
    }
    Ok(list_array(offsets, cast.inner(&elements, from, to)?, nulls.cloned()))
}

pub(super) fn cast_structs(cast: Cast, from: &[Field], to: &[Field]) -> Result<ArrayRef> {
    let structs = cast.array.as_struct();
    let member = |(target, source): (&Field, Option<usize>)| {
        let Some(source) = source else {
            return Ok(new_null_array(&target.ty.storage(), structs.len()));
        };
        let mut member = structs.column(source).clone();
        if let Some(nulls) = structs.nulls() {
            member = nulled(&member, !nulls.inner())?;
        }
        cast.inner(&member, &from[source].ty, &target.ty)
    };
    let members = sources(from, to).map(member).collect::<Result<_>>()?;
    Ok(struct_array(members, structs.nulls().cloned()))
}

/// Structs convert if they share a field. Row values must have the same number of them.
pub(super) fn can_cast_fields(from: &[Field], to: &[Field]) -> bool {
    let mut shared = sources(from, to).filter_map(|(to, at)| Some((&from[at?], to))).peekable();
    shared.peek().is_some() && shared.all(|(from, to)| can_cast(&from.ty, &to.ty))
}

/// Each field of `to`, with the position in `from` that fills it.
fn sources<'a>(
    from: &'a [Field],
    to: &'a [Field],
) -> impl Iterator<Item = (&'a Field, Option<usize>)> {
    let by_position = is_unnamed(from) || is_unnamed(to);
    to.iter().enumerate().map(move |(index, target)| {
        let source = if by_position {
            (from.len() == to.len()).then_some(index)
        } else {
            from.iter().position(|field| same_name(&field.name, &target.name))
        };
        (target, source)
    })
}

/// `array` with NULL in the `hidden` rows, so that what they held cannot fail a cast.
fn nulled(array: &ArrayRef, hidden: BooleanBuffer) -> Result<ArrayRef> {
    Ok(nullif(array, &BooleanArray::new(hidden, None))?)
}

//! Casts to a union: of a value that one of its members can hold, or of a union with fewer members.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_null_array};
use arrow::compute::nullif;

use super::{Cast, can_cast};
use crate::Result;
use crate::data::{Element, Field, Type, array_of, same_name, struct_array};
use crate::functions::coercion::member_for;

pub(super) fn is_allowed(from: &Type, members: &[Field]) -> bool {
    let has_a_place = |own: &Field| {
        place_of(own, members).is_some_and(|place| can_cast(&own.ty, &members[place].ty))
    };
    match from.union_members() {
        Some(own) => own.iter().all(has_a_place),
        None => member_for(from, members).is_some(),
    }
}

fn place_of(member: &Field, members: &[Field]) -> Option<usize> {
    members.iter().position(|other| same_name(&other.name, &member.name))
}

pub(super) fn convert(cast: Cast, members: &[Field]) -> Result<ArrayRef> {
    let Some(own_members) = cast.from.union_members() else {
        let place = member_for(cast.from, members).unwrap_or_default();
        let values = cast.inner(cast.array, cast.from, &members[place].ty)?;
        return Ok(union_of(values, place, members));
    };
    let places = Vec::from_iter(own_members.iter().filter_map(|own| place_of(own, members)));
    let mut arrays = all_null(members, cast.array.len());
    for (own, &place) in places.iter().enumerate() {
        let values = member_values(cast.array, own)?;
        arrays[place] = cast.inner(&values, &own_members[own].ty, &members[place].ty)?;
    }
    // Under TRY_CAST the member in use may have become NULL, and its row is then NULL too.
    let own_tags = cast.array.as_struct().column(0);
    let tag = |row| {
        let place = *places.get(i64::at(own_tags, row)? as usize)?;
        arrays[place].is_valid(row).then_some(place as i64)
    };
    let tags = array_of((0..cast.array.len()).map(tag));
    Ok(tagged(tags, arrays))
}

/// Unions of these `members`, in which the one at `place` has the `values`.
pub(crate) fn union_of(values: ArrayRef, place: usize, members: &[Field]) -> ArrayRef {
    let tags = array_of((0..values.len()).map(|row| values.is_valid(row).then_some(place as i64)));
    let mut arrays = all_null(members, values.len());
    arrays[place] = values;
    tagged(tags, arrays)
}

/// The member of `unions` at `place`, which is NULL where it is not in use.
pub(crate) fn member_values(unions: &ArrayRef, place: usize) -> Result<ArrayRef> {
    let values = unions.as_struct().column(place + 1);
    Ok(match unions.nulls() {
        Some(nulls) => nullif(values, &BooleanArray::new(!nulls.inner(), None))?,
        None => values.clone(),
    })
}

fn all_null(members: &[Field], rows: usize) -> Vec<ArrayRef> {
    members.iter().map(|member| new_null_array(&member.ty.storage(), rows)).collect()
}

pub(super) fn tagged(tags: ArrayRef, members: Vec<ArrayRef>) -> ArrayRef {
    let nulls = tags.nulls().cloned();
    struct_array([vec![tags], members].concat(), nulls)
}

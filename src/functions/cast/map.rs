//! Casts to maps, and the rule that every map keeps: no key is NULL or repeated.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{filter, interleave};

use super::nested::{cast_lists, cast_structs};
use super::{Cast, OnFailure, format};
use crate::data::{Field, Type, array_of, list_array, list_parts, struct_array};
use crate::error::quoted;
use crate::functions::Environment;
use crate::functions::key::Keys;
use crate::{Error, Result};

pub(super) fn convert(cast: Cast, key: &Type, value: &Type) -> Result<ArrayRef> {
    match cast.from {
        Type::Map(from_key, from_value) => {
            let entries =
                cast_lists(cast, &Type::entry(from_key, from_value), &Type::entry(key, value))?;
            checked_maps(&entries, key, cast.on_failure, cast.environment)
        }
        Type::Struct(fields) => {
            let maps = from_fields(cast, fields, value)?;
            let text_keyed = Type::map(Type::Varchar, value.clone());
            convert(Cast { array: &maps, from: &text_keyed, ..cast }, key, value)
        }
        other => Err(Error::internal(format!("{other} was taken for a map"))),
    }
}

/// Turns each struct into a map from the names of its fields to their values, cast to `value`.
fn from_fields(cast: Cast, fields: &[Field], value: &Type) -> Result<ArrayRef> {
    let alike: Vec<Field> =
        fields.iter().map(|field| Field::new(&field.name, value.clone())).collect();
    let structs = cast_structs(cast, fields, &alike)?;
    let members: Vec<&dyn Array> =
        structs.as_struct().columns().iter().map(AsRef::as_ref).collect();
    let cells = (0..structs.len()).flat_map(|row| (0..fields.len()).map(move |field| (field, row)));
    let cells: Vec<_> = cells.collect();
    let keys = array_of(cells.iter().map(|(field, _)| Some(fields[*field].name.as_str())));
    let entries = struct_array(vec![keys, interleave(&members, &cells)?], None);
    let offsets = OffsetBuffer::from_repeated_length(fields.len(), structs.len());
    Ok(list_array(offsets, entries, structs.nulls().cloned()))
}

/// Lists of entries as maps with keys of type `key`. A NULL map is left with no entries, since
/// Arrow forbids a NULL key even there.
pub(crate) fn checked_maps(
    lists: &ArrayRef,
    key: &Type,
    on_failure: OnFailure,
    environment: &Environment,
) -> Result<ArrayRef> {
    let (offsets, entries) = list_parts(lists.as_list());
    let key_array = entries.as_struct().column(0);
    let keys = Keys::of(key_array)?;
    let keys = keys.read();
    let is_missing = |at: usize| entries.is_null(at) || keys[at].is_none();
    let fault = |at: usize| {
        if is_missing(at) {
            return Error::value("the key of a map cannot be NULL");
        }
        let mut text = String::new();
        format(key_array, key, at, environment, &mut text);
        Error::value(format!("the map has the key {} twice", quoted(&text)))
    };
    let mut valid = Vec::new();
    let mut kept = BooleanBufferBuilder::new(entries.len());
    let mut seen = foldhash::HashSet::default();
    for (row, ends) in offsets.windows(2).enumerate() {
        let span = ends[0] as usize..ends[1] as usize;
        // Clearing takes time for the whole capacity, so one large map must not slow all the rest.
        seen.clear();
        seen.shrink_to(4 * span.len().max(16));
        let mut is_valid = lists.is_valid(row);
        if is_valid {
            let bad_key = span.clone().find(|&at| is_missing(at) || !seen.insert(keys[at]));
            match bad_key {
                Some(at) if on_failure == OnFailure::Error => return Err(fault(at)),
                Some(_) => is_valid = false,
                None => {}
            }
        }
        valid.push(is_valid);
        kept.append_n(span.len(), is_valid);
    }
    if !valid.contains(&false) {
        return Ok(list_array(offsets, entries.clone(), None));
    }
    let lengths = offsets.lengths().zip(&valid).map(|(length, &valid)| length * usize::from(valid));
    let entries = filter(&entries, &BooleanArray::new(kept.finish(), None))?;
    Ok(list_array(OffsetBuffer::from_lengths(lengths), entries, Some(NullBuffer::from(valid))))
}

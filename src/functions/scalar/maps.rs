//! Functions of maps, which are held as lists of entries.

use arrow::array::{ArrayRef, AsArray, new_empty_array};
use arrow::buffer::NullBuffer;

use super::lists::{Lists, Offsets, Picks, element_type, gather};
use super::operands::{meeting_type, uniform};
use super::{Scalars, is_valid};
use crate::data::{Type, struct_array};
use crate::functions::cast::{OnFailure, checked_maps};
use crate::functions::coercion::Operand;
use crate::functions::key::Keys;
use crate::functions::{Call, Signature};
use crate::{Error, Result};

/// The members of an entry.
const KEY: usize = 0;
const VALUE: usize = 1;

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("map", "A map from a list of keys and a list of values, as `MAP {k: v}` makes.")
        .generic("(K[], V[]) -> MAP(K, V)", from_lists_signature, from_lists)
        .form([], Type::map(Type::Null, Type::Null), |call| {
            let entries = new_empty_array(&Type::entry(&Type::Null, &Type::Null).storage());
            gather(call.rows, None, &entries, |_, _| Ok(()))
        });
    functions.add("map_from_entries", "A map from a list of pairs.").generic(
        "(STRUCT(K, V)[]) -> MAP(K, V)",
        from_entries_signature,
        |call| checked(call, &call.args[0].expand(call.rows)?),
    );
    functions.add("map_entries", "The keys of the map, each with its value.").generic(
        "(MAP(K, V)) -> STRUCT(key K, value V)[]",
        |operands| Ok(one_map(operands, |key, value| Type::list(Type::entry(&key, &value)))),
        |call| call.args[0].expand(call.rows),
    );
    functions.add("map_keys", "The keys of the map.").generic(
        "(MAP(K, V)) -> K[]",
        |operands| Ok(one_map(operands, |key, _| Type::list(key))),
        |call| members(call, KEY),
    );
    functions.add("map_values", "The values of the map.").generic(
        "(MAP(K, V)) -> V[]",
        |operands| Ok(one_map(operands, |_, value| Type::list(value))),
        |call| members(call, VALUE),
    );
    functions.add("cardinality", "How many entries the map has.").generic(
        "(MAP(K, V)) -> UBIGINT",
        |operands| Ok(one_map(operands, |_, _| Type::UBigInt)),
        |call| {
            let maps = Lists::of(&call.args[0]);
            call.map_rows(|row| maps.span(row).len() as i128)
        },
    );
    functions
        .add("map_extract", "A list of the key's value, which is empty if the map lacks the key.")
        .aliases(&["element_at"])
        .generic(
            "(MAP(K, V), K) -> V[]",
            |operands| lookup_signature(operands, KEY, Type::list),
            extract_list,
        );
    functions.add("map_extract_value", "The key's value, or NULL, as `map[key]` gives.");
    for name in ["map_extract_value", "array_extract"] {
        functions.extend(name).generic(
            "(MAP(K, V), K) -> V",
            |operands| lookup_signature(operands, KEY, |value| value),
            extract,
        );
    }
    functions.add("map_contains", "Whether the map has the key.");
    for name in ["map_contains", "contains"] {
        functions.extend(name).generic(
            "(MAP(K, V), K) -> BOOLEAN",
            |operands| lookup_signature(operands, KEY, |_| Type::Boolean),
            |call| contains(call, KEY),
        );
    }
    functions.add("map_contains_value", "Whether any key of the map has the value.").generic(
        "(MAP(K, V), V) -> BOOLEAN",
        |operands| lookup_signature(operands, VALUE, |_| Type::Boolean),
        |call| contains(call, VALUE),
    );
    functions
        .add("map_concat", "The entries of all the maps; a repeated key keeps its last value.")
        .generic("(MAP(K, V), ...) -> MAP(K, V)", concat_signature, concat);
}

/// The key and value types of a map. A bare NULL passes as one.
fn member_types(ty: &Type) -> Option<[Type; 2]> {
    match ty {
        Type::Null => Some([Type::Null, Type::Null]),
        Type::Map(key, value) => Some([Type::clone(key), Type::clone(value)]),
        _ => None,
    }
}

fn one_map(operands: &[Operand], returns: fn(Type, Type) -> Type) -> Option<Signature> {
    let [key, value] = member_types(&operands.first()?.ty)?;
    Some(Signature::new([Type::map(key.clone(), value.clone())], returns(key, value)))
}

/// A map, and something to look for in one `member` of its entries. `returns` is given the type of
/// the values.
fn lookup_signature(
    operands: &[Operand],
    member: usize,
    returns: fn(Type) -> Type,
) -> Result<Option<Signature>> {
    let [map, sought] = operands else { return Ok(None) };
    let Some(mut types) = member_types(&map.ty) else { return Ok(None) };
    types[member] = meeting_type(&[Operand::of_type(types[member].clone()), sought.clone()])?;
    let [key, value] = types.clone();
    Ok(Some(Signature::new([Type::map(key, value.clone()), types[member].clone()], returns(value))))
}

fn from_lists_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [keys, values] = operands else { return Ok(None) };
    Ok(element_type(keys).zip(element_type(values)).map(|(key, value)| {
        Signature::new([Type::list(key.clone()), Type::list(value.clone())], Type::map(key, value))
    }))
}

fn from_entries_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let entry = match operands.first().and_then(element_type) {
        Some(Type::Null) => Type::entry(&Type::Null, &Type::Null),
        other => other.unwrap_or(Type::Null),
    };
    let Type::Struct(fields) = &entry else { return Ok(None) };
    let [key, value] = &fields[..] else { return Ok(None) };
    Ok(Some(Signature::new(
        [Type::list(entry.clone())],
        Type::map(key.ty.clone(), value.ty.clone()),
    )))
}

fn concat_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let types = member_types(&meeting_type(operands)?).filter(|_| !operands.is_empty());
    Ok(types.map(|[key, value]| uniform(operands.len(), Type::map(key, value))))
}

/// Lists of `entries` as maps. Fails on a key that is NULL or repeated.
fn checked(call: &Call, entries: &ArrayRef) -> Result<ArrayRef> {
    let Type::Map(key, _) = call.returns else {
        return Err(Error::internal("a map has another type"));
    };
    checked_maps(entries, key, OnFailure::Error, call.environment)
}

fn from_lists(call: &Call) -> Result<ArrayRef> {
    let keys = Lists::of(&call.args[0]);
    let values = Lists::of(&call.args[1]);
    let nulls = call.nulls();
    let mut key_picks = Picks::default();
    let mut value_picks = Picks::default();
    let mut offsets = Offsets::new(call.rows);
    for row in 0..call.rows {
        if is_valid(&nulls, row) {
            let key_count = keys.span(row).len();
            let value_count = values.span(row).len();
            if key_count != value_count {
                return Err(Error::value(format!(
                    "a map needs as many keys as values, not {key_count} and {value_count}"
                )));
            }
            key_picks.extend(keys.span(row));
            value_picks.extend(values.span(row));
        }
        offsets.end_list(key_picks.len())?;
    }
    let members =
        vec![key_picks.take_from(&keys.elements)?, value_picks.take_from(&values.elements)?];
    checked(call, &offsets.finish(struct_array(members, None), nulls))
}

fn members(call: &Call, member: usize) -> Result<ArrayRef> {
    let maps = Lists::of(&call.args[0]);
    gather(call.rows, call.nulls(), maps.elements.as_struct().column(member), |row, picks| {
        picks.extend(maps.span(row));
        Ok(())
    })
}

struct Lookup {
    /// The values of the entries of all the maps.
    values: ArrayRef,
    /// For each row, the position in `values` of the entry that matched.
    found: Vec<Option<usize>>,
}

/// Finds in each map the first entry whose `member` equals the second argument.
fn find(call: &Call, member: usize) -> Result<Lookup> {
    let maps = Lists::of(&call.args[0]);
    let sought = &call.args[1];
    let entries = maps.elements.as_struct();
    let held = Keys::of(entries.column(member))?;
    let wanted = Keys::of(&sought.array)?;
    let held = held.read();
    let wanted = wanted.read();
    let found =
        (0..call.rows).map(|row| maps.span(row).find(|&at| held[at] == wanted[sought.index(row)]));
    Ok(Lookup { values: entries.column(VALUE).clone(), found: found.collect() })
}

fn contains(call: &Call, member: usize) -> Result<ArrayRef> {
    let found = find(call, member)?.found;
    call.map_rows(|row| found[row].is_some())
}

fn extract(call: &Call) -> Result<ArrayRef> {
    let Lookup { values, found } = find(call, KEY)?;
    let mut picks = Picks::default();
    found.into_iter().for_each(|entry| picks.push(entry));
    picks.take_from(&values)
}

fn extract_list(call: &Call) -> Result<ArrayRef> {
    let Lookup { values, found } = find(call, KEY)?;
    gather(call.rows, call.args[0].nulls(call.rows), &values, |row, picks| {
        picks.extend(found[row]);
        Ok(())
    })
}

/// The result is NULL only where all the maps are.
fn concat(call: &Call) -> Result<ArrayRef> {
    let mut maps: Vec<Lists> = call.args.iter().map(Lists::of).collect();
    let entries = Lists::pool(&mut maps)?;
    let keys = Keys::of(entries.as_struct().column(KEY))?;
    let keys = keys.read();
    let each = call.args.iter().map(|arg| arg.nulls(call.rows));
    let nulls = each.reduce(|a, b| Some(NullBuffer::new(a?.inner() | b?.inner()))).flatten();
    gather(call.rows, nulls, &entries, |row, picks| {
        let mut places = foldhash::HashMap::default();
        let mut kept = Vec::new();
        for at in maps.iter().flat_map(|map| map.span(row)) {
            // A repeated key stays where it first stood, but takes the later entry.
            let place = *places.entry(keys[at]).or_insert(kept.len());
            if place < kept.len() {
                kept[place] = at;
            } else {
                kept.push(at);
            }
        }
        picks.extend(kept);
        Ok(())
    })
}

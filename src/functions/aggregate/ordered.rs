//! Aggregates that pick or join values by the order of their rows.

use arrow::array::{ArrayRef, AsArray};

use super::gather::{ALL_ROWS, Selection, gathering};
use super::operands::{of_any, require_constant, same_type, values_and_count};
use super::rows::{firsts, lists};
use super::sort_key::SortKey;
use super::{Accumulator, Aggregates, Aggregation, Factory};
use crate::data::{RowsByGroup, SortOrder, Type, room};
use crate::functions::coercion::Operand;
use crate::functions::{Signature, build_rows};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Aggregates) {
    functions.add("first", "The first value, NULL or not.").aliases(&["arbitrary"]).generic(
        "(T) -> T",
        same_type,
        |call| gathering(call, first_rows(call, 1, &[]), firsts),
    );
    functions.add("last", "The last value, NULL or not.").generic("(T) -> T", same_type, last);
    functions.add("any_value", "The first value that is not NULL.").generic(
        "(T) -> T",
        same_type,
        |call| gathering(call, first_rows(call, 1, &[0]), firsts),
    );
    functions.add("list", "A list of the values, NULLs too.").aliases(&["array_agg"]).generic(
        "(T) -> T[]",
        |operands| Ok(of_any(operands, Type::list)),
        |call| gathering(call, first_rows(call, ALL_ROWS, &[]), lists),
    );
    functions
        .add("string_agg", "The values as text, joined by a separator, which is ',' unless given.")
        .aliases(&["group_concat", "listagg"])
        .generic("(T[, VARCHAR]) -> VARCHAR", string_agg_signature, string_agg);

    let mut by_key = |name, aliases, doc, factory: Factory| {
        functions
            .add(name, doc)
            .aliases(aliases)
            .generic("(T, K) -> T", value_and_key, factory)
            .generic("(T, K, BIGINT) -> T[]", values_and_count::<2>, factory);
    };
    by_key(
        "arg_min",
        &["argmin", "min_by"],
        "The value with the least key, or a list of the n such, of the rows with no NULL.",
        |call| by_extreme_key(call, false, &[0, 1]),
    );
    by_key(
        "arg_max",
        &["argmax", "max_by"],
        "The value with the greatest key, or a list of the n such, of the rows with no NULL.",
        |call| by_extreme_key(call, true, &[0, 1]),
    );
    by_key("arg_min_null", &[], "As arg_min, but the value may be NULL.", |call| {
        by_extreme_key(call, false, &[1])
    });
    by_key("arg_max_null", &[], "As arg_max, but the value may be NULL.", |call| {
        by_extreme_key(call, true, &[1])
    });
    by_key("arg_min_nulls_last", &[], "As arg_min_null, and NULL keys come last.", |call| {
        by_extreme_key(call, false, &[])
    });
    by_key("arg_max_nulls_last", &[], "As arg_max_null, and NULL keys come last.", |call| {
        by_extreme_key(call, true, &[])
    });
}

/// The first `limit` rows by the call's ORDER BY and then by their place in the input, of those
/// that have no NULL in the `required` arguments.
fn first_rows(call: &Aggregation, limit: usize, required: &'static [usize]) -> Selection {
    Selection { order: call.sort_keys(), limit, required }
}

/// Gives the first value that `selection` picks or, if the call has a count, a list of so many.
pub(super) fn one_or_many(
    call: &Aggregation,
    selection: Selection,
    count_argument: usize,
) -> Box<dyn Accumulator> {
    match call.constant::<i64>(count_argument) {
        Some(count) => gathering(call, Selection { limit: count as usize, ..selection }, lists),
        None => gathering(call, selection, firsts),
    }
}

/// Of the rows that tie on an ORDER BY, the earlier wins, as in `arg_max`.
fn last(call: &Aggregation) -> Box<dyn Accumulator> {
    let mut selection = first_rows(call, 1, &[]);
    // Reverses the ORDER BY keys or, if there are none, the place.
    let reversed = call.order.len().max(1);
    for SortKey { order, .. } in &mut selection.order[..reversed] {
        *order = SortOrder { descending: !order.descending, nulls_first: !order.nulls_first };
    }
    gathering(call, selection, firsts)
}

fn value_and_key(operands: &[Operand]) -> Result<Option<Signature>> {
    let [value, key] = operands else { return Ok(None) };
    Ok(Some(Signature::new([value.ty.clone(), key.ty.clone()], value.ty.clone())))
}

/// Of the rows whose keys tie, the earlier wins.
fn by_extreme_key(
    call: &Aggregation,
    descending: bool,
    required: &'static [usize],
) -> Box<dyn Accumulator> {
    let mut selection = first_rows(call, 1, required);
    selection.order.insert(0, SortKey::nulls_last(1, descending));
    one_or_many(call, selection, 2)
}

fn string_agg_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    match operands {
        [_] => {}
        [_, separator] if separator.cost_as(&Type::Varchar).is_some() => {
            require_constant(separator, "the separator")?;
        }
        _ => return Ok(None),
    }
    Ok(Some(Signature::new(vec![Type::Varchar; operands.len()], Type::Varchar)))
}

fn string_agg(call: &Aggregation) -> Box<dyn Accumulator> {
    // A NULL separator leaves no rows, and so gives NULL.
    let required: &[usize] = if call.signature.parameters.len() == 2 { &[0, 1] } else { &[0] };
    let separator = call.constant(1).unwrap_or(",").to_owned();
    gathering(call, first_rows(call, ALL_ROWS, required), move |texts, chosen| {
        join(texts, &chosen, &separator)
    })
}

fn join(texts: &ArrayRef, chosen: &RowsByGroup, separator: &str) -> Result<ArrayRef> {
    let texts = texts.as_string_view();
    // The texts were counted as they came, and the separators are new.
    room::check(chosen.rows.len().saturating_mul(separator.len()))?;
    let mut parts = Vec::new();
    build_rows(chosen.starts.len() - 1, None, |group| {
        parts.clear();
        parts.extend(chosen.rows[chosen.range(group)].iter().map(|&row| texts.value(row as usize)));
        let length: usize = parts.iter().map(|part| part.len() + separator.len()).sum();
        if i32::try_from(length).is_err() {
            return Err(Error::limit("the result of string_agg cannot be longer than 2 GB"));
        }
        Ok((!parts.is_empty()).then(|| parts.join(separator)))
    })
}

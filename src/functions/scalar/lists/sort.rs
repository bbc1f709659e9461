//! Sorting the elements of each list. NULLs come last in either direction, unless asked otherwise.

use std::cmp::Ordering;

use arrow::array::ArrayRef;

use super::gather::gather;
use super::{Lists, list_and_up_to};
use crate::data::Type::{self, Varchar};
use crate::data::array_of;
use crate::error::quoted;
use crate::functions::Call;
use crate::functions::key::Keys;
use crate::functions::scalar::Scalars;
use crate::pipeline::cancel;
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("list_sort", "Sorts the list, 'ASC' or 'DESC', with 'NULLS LAST' or 'NULLS FIRST'.")
        .aliases(&["array_sort"])
        .generic(
            "(T[][, VARCHAR[, VARCHAR]]) -> T[]",
            |operands| Ok(list_and_up_to(operands, 2, &Varchar, Type::list)),
            |call| sort(call, |row| is_opposite(call, 1, row, DIRECTIONS), 2),
        );
    functions
        .add("list_reverse_sort", "Sorts the list downward, with 'NULLS LAST' or 'NULLS FIRST'.")
        .aliases(&["array_reverse_sort"])
        .generic(
            "(T[][, VARCHAR]) -> T[]",
            |operands| Ok(list_and_up_to(operands, 1, &Varchar, Type::list)),
            |call| sort(call, |_| Ok(true), 1),
        );
    functions
        .add("list_grade_up", "The positions of the elements, in the order that `list_sort` gives.")
        .aliases(&["array_grade_up", "grade_up"])
        .generic(
            "(T[][, VARCHAR[, VARCHAR]]) -> BIGINT[]",
            |operands| Ok(list_and_up_to(operands, 2, &Varchar, |_| Type::list(Type::BigInt))),
            grade,
        );
}

/// The two settings of an option, each with the words that name it.
struct Choices {
    default: [&'static str; 2],
    opposite: [&'static str; 2],
}

const DIRECTIONS: Choices =
    Choices { default: ["ASC", "ASCENDING"], opposite: ["DESC", "DESCENDING"] };
const NULL_ORDERS: Choices =
    Choices { default: ["NULLS LAST", "NULLS_LAST"], opposite: ["NULLS FIRST", "NULLS_FIRST"] };

/// Whether argument `index` is given, and asks for the opposite of the default.
fn is_opposite(call: &Call, index: usize, row: usize, choices: Choices) -> Result<bool> {
    let Some(word) = call.args.get(index).and_then(|arg| arg.get::<&str>(row)) else {
        return Ok(false);
    };
    let is_among = |words: [&str; 2]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    if is_among(choices.default) {
        Ok(false)
    } else if is_among(choices.opposite) {
        Ok(true)
    } else {
        let default = choices.default[0];
        let opposite = choices.opposite[0];
        let word = quoted(word);
        Err(Error::value(format!("the order {word} is neither '{default}' nor '{opposite}'")))
    }
}

fn sort(
    call: &Call,
    is_descending: impl Fn(usize) -> Result<bool>,
    null_order_index: usize,
) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    arrange(call, &lists, &lists.elements, is_descending, null_order_index)
}

fn grade(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let mut positions = vec![None; lists.elements.len()];
    for row in 0..call.args[0].array.len() {
        lists.span(row).zip(1_i64..).for_each(|(at, position)| positions[at] = Some(position));
    }
    arrange(call, &lists, &array_of(positions), |row| is_opposite(call, 1, row, DIRECTIONS), 2)
}

/// Sorts each list, and gives the `values` in that order. There is one for each element.
fn arrange(
    call: &Call,
    lists: &Lists,
    values: &ArrayRef,
    is_descending: impl Fn(usize) -> Result<bool>,
    null_order_index: usize,
) -> Result<ArrayRef> {
    let keys = Keys::of(&lists.elements)?;
    let keys = keys.read();
    let mut order = Vec::new();
    gather(call.rows, call.nulls(), values, |row, picks| {
        let is_descending = is_descending(row)?;
        let nulls_first = is_opposite(call, null_order_index, row, NULL_ORDERS)?;
        let flipped_if = |flip, order: Ordering| if flip { order.reverse() } else { order };
        order.extend(lists.span(row));
        order.sort_by(|&a, &b| {
            cancel::spend(1);
            match (keys[a], keys[b]) {
                (Some(a), Some(b)) => flipped_if(is_descending, a.cmp(&b)),
                (a, b) => flipped_if(nulls_first, a.is_none().cmp(&b.is_none())),
            }
        });
        picks.extend(order.drain(..));
        Ok(())
    })
}

//! Taking elements and slices out of lists by position. Positions count from 1, or from -1 at the
//! end.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::gather::{Picks, gather};
use super::{Lists, list_and, same_list};
use crate::data::Element;
use crate::data::Type::{self, BigInt, Boolean};
use crate::functions::coercion::Operand;
use crate::functions::scalar::position::{index_at, slice_range};
use crate::functions::scalar::{Scalars, is_valid};
use crate::functions::{Call, Signature};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    functions.extend("length").generic("(T[]) -> BIGINT", length_signature, length);
    functions
        .add("array_length", "How many elements the list has; the only dimension is 1.")
        .generic("(T[]) -> BIGINT", length_signature, length)
        .generic(
            "(T[], BIGINT) -> BIGINT",
            |operands| Ok(list_and(operands, &[BigInt], |_| BigInt)),
            dimension_length,
        );
    functions.extend("array_extract").generic(
        "(T[], BIGINT) -> T",
        |operands| Ok(list_and(operands, &[BigInt], |element| element)),
        |call| extract(call, call.reader(1)),
    );
    functions.add("list_first", "The first element of the list.").generic(
        "(T[]) -> T",
        one_element,
        |call| extract(call, |_| 1),
    );
    functions.add("list_last", "The last element of the list.").generic(
        "(T[]) -> T",
        one_element,
        |call| extract(call, |_| -1),
    );
    functions
        .extend("array_slice")
        .generic(
            "(T[], BIGINT, BIGINT) -> T[]",
            |operands| Ok(list_and(operands, &[BigInt, BigInt], Type::list)),
            |call| slice(call, call.reader(1), call.reader(2), |_| 1),
        )
        .generic(
            "(T[], BIGINT, BIGINT, BIGINT) -> T[]",
            |operands| Ok(list_and(operands, &[BigInt, BigInt, BigInt], Type::list)),
            |call| slice(call, call.reader(1), call.reader(2), call.reader(3)),
        );
    functions.add("array_pop_back", "The list without its last element.").generic(
        "(T[]) -> T[]",
        same_list,
        |call| slice(call, |_| 1, |_| -2, |_| 1),
    );
    functions.add("array_pop_front", "The list without its first element.").generic(
        "(T[]) -> T[]",
        same_list,
        |call| slice(call, |_| 2, |_| -1, |_| 1),
    );
    functions
        .add("list_reverse", "The list in reverse order.")
        .aliases(&["array_reverse"])
        .generic("(T[]) -> T[]", same_list, |call| slice(call, |_| -1, |_| 1, |_| -1));
    functions
        .add("list_select", "The elements at the positions that the second list gives.")
        .aliases(&["array_select"])
        .generic(
            "(T[], BIGINT[]) -> T[]",
            |operands| Ok(list_and(operands, &[Type::list(BigInt)], Type::list)),
            |call| choose(call, |_, position: i64| Some(position.max(0))),
        );
    functions
        .add("list_where", "The elements at whose positions the second list is true.")
        .aliases(&["array_where"])
        .generic(
            "(T[], BOOLEAN[]) -> T[]",
            |operands| Ok(list_and(operands, &[Type::list(Boolean)], Type::list)),
            |call| choose(call, |position, is_kept: bool| is_kept.then_some(position)),
        );
}

fn length_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    Ok(list_and(operands, &[], |_| BigInt))
}

fn one_element(operands: &[Operand]) -> Result<Option<Signature>> {
    Ok(list_and(operands, &[], |element| element))
}

fn length(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    call.map_rows(|row| lists.span(row).len() as i64)
}

fn dimension_length(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let dimension = call.reader::<i64>(1);
    call.map_rows(|row| match dimension(row) {
        1 => Ok(lists.span(row).len() as i64),
        other => Err(Error::unsupported(format!("`array_length` of dimension {other}"))),
    })
}

fn element_at(span: &Range<usize>, position: i64) -> Option<usize> {
    index_at(position, span.len()).map(|index| span.start + index)
}

fn extract(call: &Call, position: impl Fn(usize) -> i64) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let nulls = call.nulls();
    let mut picks = Picks::default();
    for row in 0..call.rows {
        picks.push(element_at(&lists.span(row), position(row)).filter(|_| is_valid(&nulls, row)));
    }
    picks.take_from(&lists.elements)
}

fn slice(
    call: &Call,
    first: impl Fn(usize) -> i64,
    last: impl Fn(usize) -> i64,
    step: impl Fn(usize) -> i64,
) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    gather(call.rows, call.nulls(), &lists.elements, |row, picks| {
        let span = lists.span(row);
        let step = step(row);
        let between = |low, high| slice_range(low, high, span.len()).map(|at| span.start + at);
        let stride = step.unsigned_abs() as usize;
        match step {
            0 => return Err(Error::value("the step of a slice cannot be 0")),
            1.. => picks.extend(between(first(row), last(row)).step_by(stride)),
            _ => picks.extend(between(last(row), first(row)).rev().step_by(stride)),
        }
        Ok(())
    })
}

/// Picks from the first list by the elements of the second. `chosen` is given the position and the
/// value of each of those, and says which position of the first list to take, if any.
fn choose<T>(call: &Call, chosen: impl Fn(i64, T) -> Option<i64>) -> Result<ArrayRef>
where
    T: for<'a> Element<'a>,
{
    let lists = Lists::of(&call.args[0]);
    let selectors = Lists::of(&call.args[1]);
    gather(call.rows, call.nulls(), &lists.elements, |row, picks| {
        let span = lists.span(row);
        for (position, at) in (1..).zip(selectors.span(row)) {
            let selector = T::at(&selectors.elements, at)
                .ok_or_else(|| Error::value("the list that chooses elements cannot hold NULL"))?;
            if let Some(position) = chosen(position, selector) {
                picks.push(element_at(&span, position));
            }
        }
        Ok(())
    })
}

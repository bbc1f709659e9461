//! Finding values in lists, and treating lists as sets. A set leaves out NULL elements.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::gather::gather;
use super::{Lists, list_and, same_list, shared_element};
use crate::Result;
use crate::data::Type::{self, Boolean, Integer, UBigInt};
use crate::functions::coercion::Operand;
use crate::functions::key::{Key, Keys};
use crate::functions::scalar::{Scalars, is_valid};
use crate::functions::{Call, Signature, build_rows};

pub(super) fn register(functions: &mut Scalars) {
    functions.add("list_contains", "Whether the list has the value.").aliases(&[
        "list_has",
        "array_contains",
        "array_has",
    ]);
    for name in ["list_contains", "contains"] {
        functions.extend(name).generic(
            "(T[], T) -> BOOLEAN",
            |operands| list_and_value(operands, Boolean),
            contains,
        );
    }
    functions
        .add("list_position", "The position of the first element that is the value, or NULL.")
        .aliases(&["list_indexof", "array_position", "array_indexof"])
        .generic("(T[], T) -> INTEGER", |operands| list_and_value(operands, Integer), position);
    functions
        .add("list_has_any", "Whether the lists have an element in common.")
        .aliases(&["array_has_any", "&&"])
        .generic(SET_TEST, set_test, |call| test_sets(call, 0, Need::Any));
    functions
        .add("list_has_all", "Whether the first list has every element of the second.")
        .aliases(&["array_has_all", "@>"])
        .generic(SET_TEST, set_test, |call| test_sets(call, 0, Need::All));
    functions.add("<@", "Whether every element of the first list is in the second.").generic(
        SET_TEST,
        set_test,
        |call| test_sets(call, 1, Need::All),
    );
    functions
        .add("list_distinct", "The list without repeated or NULL elements.")
        .aliases(&["array_distinct"])
        .generic("(T[]) -> T[]", same_list, distinct);
    functions
        .add("list_unique", "How many different elements the list has, not counting NULL.")
        .aliases(&["array_unique"])
        .generic("(T[]) -> UBIGINT", |operands| Ok(list_and(operands, &[], |_| UBigInt)), unique);
    functions
        .add("list_intersect", "The different elements that are in both lists.")
        .aliases(&["array_intersect"])
        .generic("(T[], T[]) -> T[]", |operands| two_lists(operands, Type::list), intersect);
}

/// A list that all rows share is hashed if it has more elements than this.
const WORTH_HASHING: usize = 16;

const SET_TEST: &str = "(T[], T[]) -> BOOLEAN";

fn list_and_value(operands: &[Operand], returns: Type) -> Result<Option<Signature>> {
    let Some((list, value @ [_])) = operands.split_at_checked(1) else { return Ok(None) };
    let element = shared_element(list, value)?;
    Ok(element.map(|element| Signature::new([Type::list(element.clone()), element], returns)))
}

fn two_lists(operands: &[Operand], returns: fn(Type) -> Type) -> Result<Option<Signature>> {
    let element = shared_element(operands, &[])?;
    Ok(element.map(|ty| Signature::new(vec![Type::list(ty.clone()); 2], returns(ty))))
}

fn set_test(operands: &[Operand]) -> Result<Option<Signature>> {
    two_lists(operands, |_| Boolean)
}

/// Gives `build` a function from a row to the index of the value in its list.
fn find(
    call: &Call,
    build: impl FnOnce(&dyn Fn(usize) -> Option<usize>) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let value = &call.args[1];
    let elements = Keys::of(&lists.elements)?;
    let values = Keys::of(&value.array)?;
    let elements = elements.read();
    let values = values.read();
    if call.args[0].is_constant && elements.len() > WORTH_HASHING {
        // In reverse, so that the first of equal elements is the one that stays.
        let span = elements[lists.span(0)].iter().enumerate().rev();
        let indexes: foldhash::HashMap<_, _> = span.map(|(index, key)| (key, index)).collect();
        return build(&|row| indexes.get(&values[value.index(row)]).copied());
    }
    build(&|row| elements[lists.span(row)].iter().position(|key| *key == values[value.index(row)]))
}

fn contains(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let null_values = call.args[1].nulls(call.rows);
    // Looking for NULL gives NULL, except in an empty list, where it gives false.
    let is_known = |row: usize| is_valid(&null_values, row) || lists.span(row).is_empty();
    let null_lists = call.args[0].nulls(call.rows);
    find(call, |index| {
        build_rows(call.rows, null_lists.as_ref(), |row| {
            is_known(row).then(|| index(row).is_some())
        })
    })
}

/// Unlike `contains`, this finds a NULL.
fn position(call: &Call) -> Result<ArrayRef> {
    find(call, |index| build_rows(call.rows, None, |row| index(row).map(|index| index as i64 + 1)))
}

/// A set of keys that is reused from row to row.
#[derive(Default)]
struct KeySet<'a> {
    keys: foldhash::HashSet<Key<'a>>,
}

impl<'a> KeySet<'a> {
    /// Empties the set, in a time that does not depend on the longest list so far.
    fn reset(&mut self, expected: usize) {
        self.keys.clear();
        self.keys.shrink_to(expected.max(16) * 4);
    }

    fn fill(&mut self, keys: &[Option<Key<'a>>]) {
        self.reset(keys.len());
        self.keys.extend(keys.iter().flatten());
    }
}

enum Need {
    Any,
    All,
}

/// Whether argument `set` has any or all of the elements of the other argument.
fn test_sets(call: &Call, set: usize, need: Need) -> Result<ArrayRef> {
    let members = Lists::of(&call.args[set]);
    let probes = Lists::of(&call.args[1 - set]);
    let member_keys = Keys::of(&members.elements)?;
    let probe_keys = Keys::of(&probes.elements)?;
    let member_keys = member_keys.read();
    let probe_keys = probe_keys.read();
    let mut set = KeySet::default();
    let mut filled_from = Range::default();
    call.map_rows(|row| {
        // A constant list has the same span in every row, and so is hashed once.
        if members.span(row) != filled_from {
            filled_from = members.span(row);
            set.fill(&member_keys[filled_from.clone()]);
        }
        let mut probes = probe_keys[probes.span(row)].iter().flatten();
        match need {
            Need::Any => probes.any(|key| set.keys.contains(key)),
            Need::All => probes.all(|key| set.keys.contains(key)),
        }
    })
}

fn distinct(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let keys = Keys::of(&lists.elements)?;
    let keys = keys.read();
    let mut seen = KeySet::default();
    gather(call.rows, call.nulls(), &lists.elements, |row, picks| {
        let span = lists.span(row);
        seen.reset(span.len());
        picks.extend(span.filter(|&at| keys[at].is_some_and(|key| seen.keys.insert(key))));
        Ok(())
    })
}

fn unique(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let keys = Keys::of(&lists.elements)?;
    let keys = keys.read();
    let mut set = KeySet::default();
    call.map_rows(|row| {
        set.fill(&keys[lists.span(row)]);
        set.keys.len() as i128
    })
}

/// Keeps the order of the longer list, as DuckDB does.
fn intersect(call: &Call) -> Result<ArrayRef> {
    let mut both = [Lists::of(&call.args[0]), Lists::of(&call.args[1])];
    let elements = Lists::pool(&mut both)?;
    let keys = Keys::of(&elements)?;
    let keys = keys.read();
    let mut unmatched = KeySet::default();
    gather(call.rows, call.args[0].nulls(call.rows), &elements, |row, picks| {
        let a = both[0].span(row);
        let b = both[1].span(row);
        let (shorter, longer) = if a.len() <= b.len() { (a, b) } else { (b, a) };
        unmatched.fill(&keys[shorter]);
        picks.extend(longer.filter(|&at| keys[at].is_some_and(|key| unmatched.keys.remove(&key))));
        Ok(())
    })
}

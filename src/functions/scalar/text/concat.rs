//! Joining values end to end. `||` gives NULL if an operand is NULL; the functions skip it.

use arrow::array::{Array, ArrayRef};

use super::build::{check_size, write_rows};
use crate::Result;
use crate::data::Element;
use crate::data::Type::{self, Blob, Varchar};
use crate::functions::coercion::Operand;
use crate::functions::scalar::Scalars;
use crate::functions::scalar::lists::{self, Lists, element_type};
use crate::functions::scalar::operands::{all_become, uniform};
use crate::functions::{Call, Signature};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("||", "Joins two texts, blobs or lists; another value is joined as its text.")
        .generic(
            "(any, any) -> VARCHAR",
            |operands| Ok(as_text(operands, 2)),
            |call| {
                let a = call.reader::<&str>(0);
                let b = call.reader::<&str>(1);
                write_rows(call.rows, call.nulls(), |row, out| {
                    out.extend([a(row), b(row)]);
                    Ok(())
                })
            },
        )
        .generic("(BLOB, BLOB) -> BLOB", two_blobs, |call| {
            let mut total = 0;
            call.map2(|a: &[u8], b: &[u8]| {
                total += a.len() + b.len();
                check_size(total).map(|()| [a, b].concat())
            })
        })
        .generic(
            "(T[], T[]) -> T[]",
            |operands| Ok(lists::concat_signature(operands)?.filter(|_| operands.len() == 2)),
            |call| lists::concat(call, call.nulls()),
        );
    functions
        .add("concat", "Joins the texts of the values that are not NULL, or joins lists.")
        .generic(
            "(any, ...) -> VARCHAR",
            |operands| Ok(as_text(operands, operands.len().max(1))),
            concat,
        )
        .generic("(T[], ...) -> T[]", lists::concat_signature, |call| lists::concat(call, None));
    functions
        .add("concat_ws", "Joins the values that are not NULL, with the first between them.")
        .generic("(VARCHAR, any, ...) -> VARCHAR", separated_signature, concat_separated);
    functions
        .add("array_to_string", "Joins the elements that are not NULL, with a separator.")
        .generic("(any[], VARCHAR) -> VARCHAR", join_signature, join_elements);
}

/// Whether it is a list or an array.
fn has_elements(operand: &Operand) -> bool {
    operand.ty.nearest().element().is_some()
}

/// `count` values of any type but a list, as text.
fn as_text(operands: &[Operand], count: usize) -> Option<Signature> {
    (!operands.iter().any(has_elements)).then(|| uniform(count, Varchar))
}

fn two_blobs(operands: &[Operand]) -> Result<Option<Signature>> {
    Ok(operands.iter().all(|operand| operand.ty == Blob).then(|| uniform(2, Blob)))
}

/// A separator and then values, of which a list stands for its elements.
fn separated_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let fits = operands.len() > 1 && all_become(&operands[..1], &Varchar);
    let parameter = |operand| if has_elements(operand) { Type::list(Varchar) } else { Varchar };
    Ok(fits.then(|| Signature::new(Vec::from_iter(operands.iter().map(parameter)), Varchar)))
}

fn join_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let fits =
        operands.first().and_then(element_type).is_some() && all_become(&operands[1..], &Varchar);
    Ok(fits.then(|| Signature::new([Type::list(Varchar), Varchar], Varchar)))
}

fn concat(call: &Call) -> Result<ArrayRef> {
    let parts: Vec<Lists> = call.args.iter().map(Lists::singletons).collect();
    write_rows(call.rows, None, |row, out| join(parts.iter().flat_map(|p| texts(p, row)), "", out))
}

fn concat_separated(call: &Call) -> Result<ArrayRef> {
    let as_lists = |(arg, ty): (_, &Type)| match ty {
        Type::List(_) => Lists::of(arg),
        _ => Lists::singletons(arg),
    };
    let parts: Vec<Lists> = call.args.iter().zip(call.types).skip(1).map(as_lists).collect();
    let separator = call.reader(0);
    write_rows(call.rows, call.args[0].nulls(call.rows), |row, out| {
        join(parts.iter().flat_map(|part| texts(part, row)), separator(row), out)
    })
}

/// As in DuckDB, a list of nothing but NULLs gives NULL, and a NULL separator is a comma.
fn join_elements(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let has_text = |row| lists.span(row).is_empty() || texts(&lists, row).next().is_some();
    let is_valid = |row| call.args[0].array.is_valid(call.args[0].index(row)) && has_text(row);
    write_rows(call.rows, Some((0..call.rows).map(is_valid).collect()), |row, out| {
        join(texts(&lists, row), call.args[1].get(row).unwrap_or(","), out)
    })
}

/// The elements at `row` that are not NULL.
fn texts<'a>(lists: &'a Lists, row: usize) -> impl Iterator<Item = &'a str> {
    lists.span(row).filter_map(|at| <&str>::at(&lists.elements, at))
}

fn join<'a>(texts: impl Iterator<Item = &'a str>, separator: &str, out: &mut String) -> Result<()> {
    for (index, text) in texts.enumerate() {
        if index > 0 {
            out.push_str(separator);
        }
        out.push_str(text);
        check_size(out.len())?;
    }
    Ok(())
}

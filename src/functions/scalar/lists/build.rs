//! Making lists from values, from other lists and from ranges of integers.

use arrow::array::{ArrayRef, new_empty_array};
use arrow::buffer::NullBuffer;

use super::gather::{Picks, gather};
use super::{Lists, Offsets, element_type, list_and, shared_element};
use crate::Result;
use crate::data::Type::{self, BigInt, Boolean};
use crate::data::room;
use crate::data::{Field, Storable, Vector, struct_array};
use crate::functions::coercion::Operand;
use crate::functions::scalar::operands::{meeting_type, uniform};
use crate::functions::scalar::{Scalars, is_valid};
use crate::functions::{Call, Kernel, Signature};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("list_value", "A list of the values, as `[a, b]` makes.")
        .aliases(&["list_pack"])
        .generic("(T, ...) -> T[]", value_signature, |call| {
            join(call, None, call.args.iter().map(Lists::singletons))
        });
    functions
        .add("array_value", "An array of the values, whose length is a part of its type.")
        .generic(
            "(T, ...) -> T[n]",
            |operands| {
                let signature = value_signature(operands)?.filter(|_| !operands.is_empty());
                Ok(signature.map(|Signature { parameters, .. }| {
                    let returns = Type::array(parameters[0].clone(), parameters.len() as u32);
                    Signature { parameters, returns }
                }))
            },
            |call| join(call, None, call.args.iter().map(Lists::singletons)),
        );
    functions
        .add("list_concat", "The elements of all the lists; a NULL list counts as empty.")
        .aliases(&["list_cat", "array_concat", "array_cat"])
        .generic("(T[], ...) -> T[]", concat_signature, |call| concat(call, None));
    functions.extend("+").generic("(T[], T[]) -> T[]", plus_signature, |call| concat(call, None));
    functions
        .add("list_append", "The list with the value at its end.")
        .aliases(&["array_append", "array_push_back"])
        .generic("(T[], T) -> T[]", push_signature, |call| {
            join(call, None, [Lists::of(&call.args[0]), Lists::singletons(&call.args[1])])
        });
    functions
        .add("list_prepend", "The value, and then the elements of the list.")
        .aliases(&["array_prepend"])
        .generic("(T, T[]) -> T[]", prepend_signature, |call| {
            join(call, None, [Lists::singletons(&call.args[0]), Lists::of(&call.args[1])])
        });
    functions.add("array_push_front", "The list with the value at its start.").generic(
        "(T[], T) -> T[]",
        push_signature,
        |call| join(call, None, [Lists::singletons(&call.args[1]), Lists::of(&call.args[0])]),
    );
    functions.add("flatten", "The elements of the lists in a list, one level down.").generic(
        "(T[][]) -> T[]",
        flatten_signature,
        flatten,
    );
    functions.extend("repeat").generic(
        "(T[], BIGINT) -> T[]",
        |operands| Ok(list_and(operands, &[BigInt], Type::list)),
        repeat,
    );
    functions
        .add("list_resize", "The list cut to a length, or filled up to it with NULL or a value.")
        .aliases(&["array_resize"])
        .generic("(T[], UBIGINT[, T]) -> T[]", resize_signature, resize);
    functions
        .add("list_zip", "Pairs up lists by position; a final `true` stops at the shortest.")
        .aliases(&["array_zip"])
        .generic("(any[], ...[, BOOLEAN]) -> STRUCT[]", zip_signature, zip);
    let ranges: [(_, _, Kernel); 2] = [
        ("range", "The values from a start, by a step, up to but not including an end.", |call| {
            range(call, false)
        }),
        ("generate_series", "The values from a start, by a step, through an end.", |call| {
            range(call, true)
        }),
    ];
    for (name, doc, kernel) in ranges {
        let function = functions.add(name, doc);
        for count in 1..=3 {
            function.form(vec![BigInt; count], Type::list(BigInt), kernel);
        }
    }
}

fn value_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let element = meeting_type(operands)?;
    Ok(Some(Signature::new(vec![element.clone(); operands.len()], Type::list(element))))
}

/// One or more lists, and a result of the type in which they meet.
pub(crate) fn concat_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let element = shared_element(operands, &[])?.filter(|_| !operands.is_empty());
    Ok(element.map(|element| uniform(operands.len(), Type::list(element))))
}

fn plus_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    if operands.len() == 2 { concat_signature(operands) } else { Ok(None) }
}

fn push_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [list, value] = operands else { return Ok(None) };
    // The value keeps its own type, as it would in a list of its own.
    let value = Operand { is_literal: value.is_text_literal(), ..value.clone() };
    let element = shared_element(std::slice::from_ref(list), &[value])?;
    Ok(element.map(|ty| Signature::new([Type::list(ty.clone()), ty.clone()], Type::list(ty))))
}

fn prepend_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let swapped: Vec<Operand> = operands.iter().rev().cloned().collect();
    Ok(push_signature(&swapped)?.map(|mut signature| {
        signature.parameters.reverse();
        signature
    }))
}

fn flatten_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let inner = operands.first().and_then(element_type).map(Operand::of_type);
    let flat = inner.as_ref().and_then(element_type).map(Type::list);
    Ok(flat.map(|flat| Signature::new([Type::list(flat.clone())], flat)))
}

fn resize_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let ([list, size] | [list, size, _]) = operands else { return Ok(None) };
    let is_size = size.ty.is_numeric() || size.ty == Type::Null;
    let element = match element_type(list) {
        Some(Type::Null) => meeting_type(&operands[2..])?,
        Some(element) => element,
        None => return Ok(None),
    };
    let parameters = [Type::list(element.clone()), Type::UBigInt, element.clone()];
    Ok(is_size.then(|| Signature::new(&parameters[..operands.len()], Type::list(element))))
}

fn zip_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let (lists, flag) = match operands {
        [lists @ .., flag] if flag.ty == Boolean => (lists, Some(Boolean)),
        lists => (lists, None),
    };
    let elements: Option<Vec<Type>> = lists.iter().map(element_type).collect();
    Ok(elements.filter(|elements| !elements.is_empty()).map(|elements| {
        let parameters: Vec<Type> = elements.iter().cloned().map(Type::list).chain(flag).collect();
        let fields = elements.into_iter().map(|element| Field::new("", element));
        Signature::new(parameters, Type::list(Type::Struct(fields.collect())))
    }))
}

/// Joins the list arguments, and gives NULL for the rows that are NULL in `nulls`.
pub(crate) fn concat(call: &Call, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    join(call, nulls, call.args.iter().map(Lists::of))
}

fn join<'a>(
    call: &Call,
    nulls: Option<NullBuffer>,
    parts: impl IntoIterator<Item = Lists<'a>>,
) -> Result<ArrayRef> {
    let mut parts: Vec<Lists> = parts.into_iter().collect();
    let elements = if parts.is_empty() {
        new_empty_array(&Type::Null.storage())
    } else {
        Lists::pool(&mut parts)?
    };
    gather(call.rows, nulls, &elements, |row, picks| {
        parts.iter().for_each(|part| picks.extend(part.span(row)));
        Ok(())
    })
}

fn flatten(call: &Call) -> Result<ArrayRef> {
    let outer = Lists::of(&call.args[0]);
    let inner = Vector::varying(outer.elements.clone());
    let inner = Lists::of(&inner);
    gather(call.rows, call.nulls(), &inner.elements, |row, picks| {
        outer.span(row).for_each(|list| picks.extend(inner.span(list)));
        Ok(())
    })
}

fn repeat(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of(&call.args[0]);
    let times = call.reader::<i64>(1);
    gather(call.rows, call.nulls(), &lists.elements, |row, picks| {
        let span = lists.span(row);
        let total = span.len().saturating_mul(times(row).max(0) as usize);
        picks.check_room(total)?;
        picks.extend(span.cycle().take(total));
        Ok(())
    })
}

fn resize(call: &Call) -> Result<ArrayRef> {
    let mut parts = vec![Lists::of(&call.args[0])];
    parts.extend(call.args.get(2).map(Lists::singletons));
    let elements = Lists::pool(&mut parts)?;
    gather(call.rows, call.args[0].nulls(call.rows), &elements, |row, picks| {
        let size = call.args[1].get::<i128>(row).unwrap_or(0) as usize;
        picks.check_room(size)?;
        let filler = parts.get(1).map(|filler| filler.span(row).start);
        let mut span = parts[0].span(row);
        (0..size).for_each(|_| picks.push(span.next().or(filler)));
        Ok(())
    })
}

fn zip(call: &Call) -> Result<ArrayRef> {
    let count = call.types.iter().filter(|ty| **ty != Boolean).count();
    let mut members: Vec<(Lists, Picks)> =
        call.args[..count].iter().map(|arg| (Lists::of(arg), Picks::default())).collect();
    let mut offsets = Offsets::new(call.rows);
    let mut total = 0;
    for row in 0..call.rows {
        let lengths = members.iter().map(|(lists, _)| lists.span(row).len());
        let stops_early = call.args.get(count).and_then(|flag| flag.get(row)).unwrap_or(false);
        let length = if stops_early { lengths.min() } else { lengths.max() }.unwrap_or(0);
        total += length;
        offsets.end_list(total)?;
        room::check(total * count * size_of::<u64>())?;
        for (lists, picks) in &mut members {
            let mut span = lists.span(row);
            (0..length).for_each(|_| picks.push(span.next()));
        }
    }
    let members = members.into_iter().map(|(lists, picks)| picks.take_from(&lists.elements));
    Ok(offsets.finish(struct_array(members.collect::<Result<_>>()?, None), None))
}

fn range(call: &Call, includes_end: bool) -> Result<ArrayRef> {
    let args: Vec<_> = (0..call.args.len()).map(|index| call.reader::<i64>(index)).collect();
    let mut values = Vec::new();
    let mut offsets = Offsets::new(call.rows);
    let nulls = call.nulls();
    for row in 0..call.rows {
        // A lone argument is the end.
        let start = if args.len() == 1 { 0 } else { args[0](row) };
        let end = args.get(1).unwrap_or(&args[0])(row);
        let step = args.get(2).map_or(1, |step| step(row));
        let distance = (i128::from(end) - i128::from(start)) * i128::from(step.signum());
        // How far the last value may be from the start.
        let reach = distance - i128::from(!includes_end);
        let is_empty = step == 0 || reach < 0 || !is_valid(&nulls, row);
        let count = if is_empty { 0 } else { reach / i128::from(step).abs() + 1 };
        offsets.end_list(usize::try_from(values.len() as i128 + count).unwrap_or(usize::MAX))?;
        // A product may wrap, but each value lies between the start and the end.
        values.extend((0..count as i64).map(|index| start.wrapping_add(index.wrapping_mul(step))));
    }
    Ok(offsets.finish(i64::finish(values, None), nulls))
}

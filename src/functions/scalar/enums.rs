//! Functions of enums. All but `enum_code` and `enum_range_boundary` look at the type alone.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::Scalars;
use super::lists::Offsets;
use super::operands::own_types;
use crate::Result;
use crate::data::room::Made;
use crate::data::{Type, array_of};
use crate::functions::coercion::Operand;
use crate::functions::{Call, Signature, build_rows};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("enum_code", "The position of the value among its type's labels, from 0.")
        .generic(
            "(ENUM) -> integer",
            |operands| Ok(of_one_enum(operands, code_type)),
            |call| call.args[0].expand(call.rows),
        );
    functions.add("enum_first", "The first label of the value's type.").generic(
        "(ENUM) -> VARCHAR",
        |operands| Ok(of_one_enum(operands, |_| Type::Varchar)),
        |call| build_rows(call.rows, None, |_| labels(call).first().map(String::as_str)),
    );
    functions.add("enum_last", "The last label of the value's type.").generic(
        "(ENUM) -> VARCHAR",
        |operands| Ok(of_one_enum(operands, |_| Type::Varchar)),
        |call| build_rows(call.rows, None, |_| labels(call).last().map(String::as_str)),
    );
    functions.add("enum_range", "All the labels of the value's type.").generic(
        "(ENUM) -> VARCHAR[]",
        |operands| Ok(of_one_enum(operands, |_| Type::list(Type::Varchar))),
        |call| label_lists(call, |_| 0..labels(call).len()),
    );
    functions
        .add(
            "enum_range_boundary",
            "The labels from one value to another. NULL leaves an end open.",
        )
        .generic("(ENUM, ENUM) -> VARCHAR[]", boundary_signature, |call| {
            let code = |index: usize, row| call.args[index].get::<i64>(row).map(|it| it as usize);
            let end = |row| code(1, row).map_or(labels(call).len(), |last| last + 1);
            label_lists(call, |row| code(0, row).unwrap_or(0)..end(row))
        });
}

fn of_one_enum(operands: &[Operand], returns: fn(&[String]) -> Type) -> Option<Signature> {
    let [only] = operands else { return None };
    Some(Signature::new(own_types(operands), returns(only.ty.labels()?)))
}

fn code_type(labels: &[String]) -> Type {
    match labels.len() {
        ..=0xff => Type::UTinyInt,
        0x100..=0xffff => Type::USmallInt,
        _ => Type::UInteger,
    }
}

fn boundary_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let ty = operands.iter().map(|operand| &operand.ty).find(|ty| ty.labels().is_some());
    let is_shared = |ty: &&Type| operands.iter().all(|operand| operand.cost_as(ty).is_some());
    let returns = Type::list(Type::Varchar);
    Ok(ty.filter(is_shared).map(|ty| Signature::new([ty.clone(), ty.clone()], returns)))
}

fn labels<'a>(call: &Call<'a>) -> &'a [String] {
    call.types[0].labels().unwrap_or_default()
}

fn label_lists(call: &Call, codes_of: impl Fn(usize) -> Range<usize>) -> Result<ArrayRef> {
    let mut made = Made::default();
    let mut chosen = Vec::new();
    let mut offsets = Offsets::new(call.rows);
    for row in 0..call.rows {
        for label in labels(call).get(codes_of(row)).unwrap_or_default() {
            made.add(label.len())?;
            chosen.push(Some(label.as_str()));
        }
        offsets.end_list(chosen.len())?;
    }
    Ok(offsets.finish(array_of(chosen), None))
}

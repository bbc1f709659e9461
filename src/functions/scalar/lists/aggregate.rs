//! Aggregates of the elements of each list: every list is one group of an accumulator.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::{Lists, element_type};
use crate::data::{Batch, Type, Vector, array_of};
use crate::functions::aggregate::{AGGREGATES, Aggregation};
use crate::functions::coercion::Operand;
use crate::functions::scalar::{Scalars, is_valid};
use crate::functions::{Call, Signature};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("list_aggregate", "The aggregate with this name, of the elements of the list.")
        .aliases(&["list_aggr", "array_aggregate", "array_aggr", "aggregate"])
        .generic("(T[], VARCHAR, ...) -> R", named_signature, |call| {
            aggregate(call, call.args[1].get(0).unwrap_or_default(), 2)
        });

    macro_rules! shorthands {
        ($($name:literal)*) => {$(
            functions
                .add(concat!("list_", $name), concat!("The aggregate ", $name, " of the elements."))
                .generic(
                    "(T[]) -> R",
                    |operands| match operands {
                        [list] => signature($name, list, &[]),
                        _ => Ok(None),
                    },
                    |call| aggregate(call, $name, 1),
                );
        )*};
    }
    shorthands!(
        "any_value" "approx_count_distinct" "avg" "bit_and" "bit_or" "bit_xor" "bool_and" "bool_or"
        "count" "entropy" "histogram" "kurtosis" "kurtosis_pop" "mad" "max" "median" "min" "mode"
        "product" "sem" "skewness" "stddev_pop" "stddev_samp" "string_agg" "sum" "var_pop"
        "var_samp"
    );
}

fn named_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [list, name, others @ ..] = operands else { return Ok(None) };
    let others_are_constant = others.iter().all(|other| other.constant.is_some());
    let Some(name) = name.constant_text().filter(|_| others_are_constant) else {
        let message = "the name of the aggregate, and any argument after it, must be a constant";
        return Err(Error::types(message));
    };
    Ok(signature(name, list, others)?.map(|mut signature| {
        signature.parameters.insert(1, Type::Varchar);
        signature
    }))
}

fn signature(name: &str, list: &Operand, others: &[Operand]) -> Result<Option<Signature>> {
    let Some(element) = element_type(list) else { return Ok(None) };
    let mut signature = resolve(name, element, others)?.signature;
    signature.parameters[0] = Type::list(signature.parameters[0].clone());
    Ok(Some(signature))
}

fn resolve(name: &str, element: Type, others: &[Operand]) -> Result<Aggregation> {
    let function = AGGREGATES.find(name).ok_or_else(|| {
        Error::name(format!("no aggregate named `{name}`")).suggesting(name, AGGREGATES.names())
    })?;
    let operands = [&[Operand::of_type(element)], others].concat();
    let (overload, signature) = function.resolve(&operands)?;
    Ok(Aggregation {
        factory: function.overloads[overload].kernel,
        custom: None,
        signature,
        constants: operands.into_iter().map(|operand| operand.constant).collect(),
        is_distinct: false,
        order: Vec::new(),
    })
}

/// The arguments from `first_other` on are constants, which the aggregate takes after the element.
fn aggregate(call: &Call, name: &str, first_other: usize) -> Result<ArrayRef> {
    let constant = |(arg, ty): (&Vector, &Type)| Operand {
        constant: Some(Vector::constant(arg.array.slice(0, 1))),
        ..Operand::of_type(ty.clone())
    };
    let others: Vec<_> = call.args.iter().zip(call.types).skip(first_other).map(constant).collect();
    let element = call.types[0].element().cloned().unwrap_or(Type::Null);
    let mut accumulator = resolve(name, element, &others)?.create(true);

    let list = &call.args[0];
    let lists = Lists::of(&call.args[0]);
    let mut groups = Vec::new();
    let mut positions = Vec::new();
    for row in 0..list.array.len() {
        positions.extend(lists.span(row).map(|position| position as u32));
        groups.resize(positions.len(), row as u32);
    }
    let mut inputs = vec![lists.elements.clone()];
    let count = lists.elements.len();
    for value in others.iter().flat_map(|other| &other.constant) {
        inputs.push(value.expand(count)?);
    }
    if accumulator.reads_order() {
        let places = array_of((0..count as i64).map(Some));
        inputs.push(places);
    }
    // The elements that lie under a NULL list are left out.
    let inputs = Batch::new(inputs, count).take(&positions.into())?;
    accumulator.create(list.array.len());
    accumulator.accumulate(&groups, &inputs.columns)?;

    let nulls = list.nulls(call.rows);
    let group_of = |row| is_valid(&nulls, row).then(|| list.index(row) as u32);
    let group_of_row: UInt32Array = (0..call.rows).map(group_of).collect();
    Ok(take(&accumulator.finish()?, &group_of_row, None)?)
}

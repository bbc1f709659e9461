//! How each value is written as JSON.
//!
//! Numbers of every width are numbers, lists, structs and maps nest, and all else is a string.

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;

use super::format::{ValueFormatter, formatter, joined, paired, union_formatter};
use crate::data::{Field, Foreign, Type, unique_names};
use crate::functions::coercion::is_unnamed;
use crate::functions::{Environment, json};

/// Like [`formatter`], but the text is JSON, on one line.
pub(crate) fn json_formatter<'a>(
    array: &'a dyn Array,
    ty: &'a Type,
    environment: &Environment,
) -> ValueFormatter<'a> {
    let text = || formatter(array, ty, environment);
    match ty {
        Type::Json => {
            let texts = array.as_string_view();
            Box::new(|row, out| json::write_compact(texts.value(row), out))
        }
        Type::List(element) | Type::Foreign(Foreign::Array { element, .. }) => {
            let elements = array.as_list::<i32>().values();
            joined(array, ["[", ",", "]"], value_or_null(elements, element, environment))
        }
        Type::Map(key, value) => {
            let entries = array.as_list::<i32>().values().as_struct();
            let format_key = string(formatter(entries.column(0), key, environment));
            let format_value = value_or_null(entries.column(1), value, environment);
            joined(array, ["{", ",", "}"], paired(format_key, ':', format_value))
        }
        Type::Struct(fields) => object(array, fields, environment),
        Type::Foreign(Foreign::Union(members)) => {
            union_formatter(array, members, |values, member| {
                let key = json_keys([member.name.clone()].into_iter()).concat();
                let format = json_formatter(values, &member.ty, environment);
                Box::new(move |row, out| {
                    out.extend(["{", &key]);
                    format(row, out);
                    out.push('}');
                })
            })
        }
        Type::Foreign(Foreign::WideDecimal { .. } | Foreign::EmptyStruct) => text(),
        Type::Float | Type::Double => float(array, text()),
        Type::Decimal { precision, scale } if precision == scale => with_leading_zero(text()),
        _ if ty.is_numeric() || *ty == Type::Boolean => text(),
        _ => string(text()),
    }
}

/// What comes before each value of an object. A repeated key would hide a value, so none repeats.
pub(crate) fn json_keys(names: impl Iterator<Item = String>) -> Vec<String> {
    let key = |(index, mut name): (usize, String)| {
        json::escape(&mut name, 0);
        format!("{}\"{name}\":", if index == 0 { "" } else { "," })
    };
    unique_names(names).into_iter().enumerate().map(key).collect()
}

/// Like [`json_formatter`], but a row may be NULL.
pub(crate) fn value_or_null<'a>(
    array: &'a dyn Array,
    ty: &'a Type,
    environment: &Environment,
) -> ValueFormatter<'a> {
    let format = json_formatter(array, ty, environment);
    Box::new(
        move |row, out| if array.is_null(row) { out.push_str("null") } else { format(row, out) },
    )
}

fn float<'a>(array: &'a dyn Array, format: ValueFormatter<'a>) -> ValueFormatter<'a> {
    let values = array.as_primitive::<Float64Type>().values();
    Box::new(move |row, out| match values[row] {
        f64::INFINITY => out.push_str("\"Infinity\""),
        f64::NEG_INFINITY => out.push_str("\"-Infinity\""),
        value if value.is_nan() => out.push_str("\"NaN\""),
        _ => format(row, out),
    })
}

/// SQL writes a DECIMAL(1,1) as `.5`, which JSON does not allow.
fn with_leading_zero(format: ValueFormatter<'_>) -> ValueFormatter<'_> {
    Box::new(move |row, out| {
        let start = out.len();
        format(row, out);
        out.insert(start + usize::from(out[start..].starts_with('-')), '0');
    })
}

fn string(format: ValueFormatter<'_>) -> ValueFormatter<'_> {
    Box::new(move |row, out| {
        out.push('"');
        let start = out.len();
        format(row, out);
        json::escape(out, start);
        out.push('"');
    })
}

/// A struct is an object, and a row value, whose fields have no names, is an array.
fn object<'a>(
    array: &'a dyn Array,
    fields: &'a [Field],
    environment: &Environment,
) -> ValueFormatter<'a> {
    let is_array = is_unnamed(fields);
    let [open, close] = if is_array { ['[', ']'] } else { ['{', '}'] };
    // What is written before each value: a comma but for the first, and in an object its key.
    let starts = if is_array {
        (0..fields.len()).map(|index| if index == 0 { "" } else { "," }.to_owned()).collect()
    } else {
        json_keys(fields.iter().map(|field| field.name.clone()))
    };
    let members = array.as_struct().columns().iter().zip(fields);
    let formatters = members.map(|(member, field)| value_or_null(member, &field.ty, environment));
    let members: Vec<_> = starts.into_iter().zip(formatters).collect();
    Box::new(move |row, out| {
        out.push(open);
        for (start, format) in &members {
            out.push_str(start);
            format(row, out);
        }
        out.push(close);
    })
}

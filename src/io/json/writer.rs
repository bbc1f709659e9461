//! JSON output: an object for each row, either a line each or all in one array.
//!
//! Numbers of every width are numbers, lists and structs nest, and all else is a string.

use std::fmt::Write;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;

use crate::data::{Field, Type, unique_names};
use crate::functions::Environment;
use crate::functions::cast::{Speller, speller};
use crate::functions::coercion::is_unnamed;
use crate::io::rows::{RowLayout, escaped, has_byte, separators};
use crate::io::text::OutputColumn;

pub(in crate::io) fn lines_layout(columns: &[OutputColumn]) -> RowLayout {
    RowLayout {
        header: String::new(),
        cell_starts: keys(columns.iter().map(|column| column.name.clone())),
        cell: value,
        null: "null",
        row_start: "{",
        row_end: "}\n",
        between_rows: "",
        footer: "",
    }
}

pub(in crate::io) fn array_layout(columns: &[OutputColumn]) -> RowLayout {
    let (header, footer) = ("[".to_owned(), "]\n");
    RowLayout { header, row_end: "}", between_rows: ",\n", footer, ..lines_layout(columns) }
}

/// What comes before each value of an object. A repeated key would hide a value, so none repeats.
fn keys(names: impl Iterator<Item = String>) -> Vec<String> {
    let key = |(index, mut name): (usize, String)| {
        escape(&mut name, 0);
        format!("{}\"{name}\":", if index == 0 { "" } else { "," })
    };
    unique_names(names).into_iter().enumerate().map(key).collect()
}

fn value<'a>(array: &'a dyn Array, ty: &'a Type, environment: &Environment) -> Speller<'a> {
    let text = || speller(array, ty, environment);
    match ty {
        Type::List(element) => list(array, element, environment),
        Type::Struct(fields) => object(array, fields, environment),
        Type::Float | Type::Double => float(array, text()),
        Type::Decimal { precision, scale } if precision == scale => escaped(text(), lead_with_zero),
        _ if ty.is_numeric() || *ty == Type::Boolean => text(),
        _ => string(text()),
    }
}

fn value_or_null<'a>(array: &'a dyn Array, ty: &'a Type, environment: &Environment) -> Speller<'a> {
    let spell = value(array, ty, environment);
    Box::new(
        move |row, out| if array.is_null(row) { out.push_str("null") } else { spell(row, out) },
    )
}

fn float<'a>(array: &'a dyn Array, spell: Speller<'a>) -> Speller<'a> {
    let values = array.as_primitive::<Float64Type>().values();
    Box::new(move |row, out| match values[row] {
        f64::INFINITY => out.push_str("\"Infinity\""),
        f64::NEG_INFINITY => out.push_str("\"-Infinity\""),
        value if value.is_nan() => out.push_str("\"NaN\""),
        _ => spell(row, out),
    })
}

/// SQL spells a DECIMAL(1,1) as `.5`, which JSON does not allow.
fn lead_with_zero(out: &mut String, start: usize) {
    out.insert(start + usize::from(out[start..].starts_with('-')), '0');
}

fn string(spell: Speller<'_>) -> Speller<'_> {
    Box::new(move |row, out| {
        out.push('"');
        let start = out.len();
        spell(row, out);
        escape(out, start);
        out.push('"');
    })
}

fn list<'a>(array: &'a dyn Array, element: &'a Type, environment: &Environment) -> Speller<'a> {
    let lists = array.as_list::<i32>();
    let spell = value_or_null(lists.values(), element, environment);
    Box::new(move |row, out| {
        let (first, end) = (lists.offsets()[row] as usize, lists.offsets()[row + 1] as usize);
        out.push('[');
        for at in first..end {
            out.push_str(if at == first { "" } else { "," });
            spell(at, out);
        }
        out.push(']');
    })
}

/// A struct is an object, and a row value, whose fields have no names, is an array.
fn object<'a>(array: &'a dyn Array, fields: &'a [Field], environment: &Environment) -> Speller<'a> {
    let (open, starts, close) = if is_unnamed(fields) {
        ('[', separators(fields.len(), ","), ']')
    } else {
        ('{', keys(fields.iter().map(|field| field.name.clone())), '}')
    };
    let members = array.as_struct().columns().iter().zip(fields);
    let spellers = members.map(|(member, field)| value_or_null(member, &field.ty, environment));
    let members: Vec<_> = starts.into_iter().zip(spellers).collect();
    Box::new(move |row, out| {
        out.push(open);
        for (start, spell) in &members {
            out.push_str(start);
            spell(row, out);
        }
        out.push(close);
    })
}

/// Escapes the end of `out`, from `start` on, as the content of a string.
fn escape(out: &mut String, start: usize) {
    if !has_byte(&out[start..], |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        return;
    }
    for c in out.split_off(start).chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            ..' ' => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
}

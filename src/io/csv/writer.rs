//! CSV and TSV output: RFC 4180 with LF. NULL is an empty field, and the empty string is `""`.

use arrow::array::Array;

use crate::data::Type;
use crate::functions::Environment;
use crate::functions::cast::{Speller, speller};
use crate::io::rows::{RowLayout, escaped, has_byte, is_free_text};
use crate::io::text::OutputColumn;

pub(in crate::io) fn layout<const DELIMITER: u8>(columns: &[OutputColumn]) -> RowLayout {
    let delimiter = char::from(DELIMITER).to_string();
    let name = |column: &OutputColumn| {
        let mut name = column.name.clone();
        quote::<DELIMITER>(&mut name, 0);
        name
    };
    let header = columns.iter().map(name).collect::<Vec<_>>().join(&delimiter) + "\n";
    RowLayout { header, ..RowLayout::lines(columns.len(), &delimiter, cell::<DELIMITER>) }
}

fn cell<'a, const DELIMITER: u8>(
    array: &'a dyn Array,
    ty: &'a Type,
    environment: &Environment,
) -> Speller<'a> {
    let spell = speller(array, ty, environment);
    if is_free_text(ty) { escaped(spell, quote::<DELIMITER>) } else { spell }
}

/// Puts the field at the end of `out`, from `start` on, in quotes if it needs them.
fn quote<const DELIMITER: u8>(out: &mut String, start: usize) {
    let is_special =
        |byte| (byte == DELIMITER) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    let field = &out[start..];
    if !field.is_empty() && !has_byte(field, is_special) {
        return;
    }
    if field.contains('"') {
        out.replace_range(start.., &field.replace('"', "\"\""));
    }
    out.insert(start, '"');
    out.push('"');
}

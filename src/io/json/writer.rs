//! JSON output: an object for each row, either a line each or all in one array.

use crate::functions::cast::{json_keys, json_speller};
use crate::io::rows::RowLayout;
use crate::io::text::OutputColumn;

pub(in crate::io) fn lines_layout(columns: &[OutputColumn]) -> RowLayout {
    RowLayout {
        header: String::new(),
        cell_starts: json_keys(columns.iter().map(|column| column.name.clone())),
        cell: json_speller,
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

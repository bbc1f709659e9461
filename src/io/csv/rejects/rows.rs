//! The columns of `reject_errors` and `reject_scans`.

use super::find::Reject;
use crate::data::Type;
use crate::io::csv::description::Description;
use crate::io::listed::{ListedRows, Listing};

pub(super) fn error_rows(rejects: &[Reject], scan_id: u64) -> ListedRows {
    Listing::of(rejects)
        .unsigned("scan_id", |_| Some(scan_id))
        .unsigned("file_id", |it| Some(it.file as u64))
        .unsigned("line", |it| Some(it.line as u64))
        .unsigned("line_byte_position", |it| Some(it.record_position))
        .unsigned("byte_position", |it| Some(it.flaw_position))
        .unsigned("column_idx", |it| it.column_number.map(|number| number as u64))
        .text("column_name", |it| it.column_name.clone())
        .column("error_type", Type::Varchar, |it| Some(it.kind))
        .column("csv_line", Type::Varchar, |it| Some(it.record.as_str()))
        .column("error_message", Type::Varchar, |it| Some(it.message.as_str()))
        .into_rows()
}

pub(super) fn scan_rows(files: &[Description], scan_id: u64) -> ListedRows {
    let numbered = Vec::from_iter((0..).zip(files));
    Listing::of(&numbered)
        .unsigned("scan_id", |_| Some(scan_id))
        .unsigned("file_id", |(number, _)| Some(*number))
        .text("file_path", |(_, it)| Some(it.path.clone()))
        .text("delimiter", |(_, it)| Some(it.delimiter.clone()))
        .text("quote", |(_, it)| Some(it.quote.clone()))
        .text("escape", |(_, it)| Some(it.escape.clone()))
        .text("newline_delimiter", |(_, it)| Some(it.line_end.to_owned()))
        .column("skip_rows", Type::UInteger, |(_, it)| Some(it.skipped_lines as i64))
        .column("has_header", Type::Boolean, |(_, it)| Some(it.has_header))
        .text("columns", |(_, it)| Some(it.columns.clone()))
        .text("date_format", |(_, it)| it.date_format.clone())
        .text("timestamp_format", |(_, it)| it.timestamp_format.clone())
        .text("user_arguments", |(_, it)| it.arguments.clone())
        .into_rows()
}

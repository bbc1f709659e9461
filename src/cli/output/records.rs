//! The `record` mode: a line for each column of each row, with its value whole.

use std::io::{self, BufWriter, Write};

use console::{Alignment, Style, pad_str};
use sipql::arrow::datatypes::Schema;
use sipql::text::printable;
use unicode_width::UnicodeWidthStr;

use super::cells::{ELLIPSIS, Row, Value, rows_of};
use super::ends::{Ends, shown_of};
use super::{Look, Rows};
use crate::cli::failure::Failure;
use crate::cli::terminal::Size;

/// How many records a screen shows from each end of a long result.
const END_RECORDS: usize = 5;

struct Records<'a> {
    names: Vec<String>,
    faint: Style,
    out: BufWriter<&'a mut dyn Write>,
    /// The row number of the last record that was written.
    number: usize,
}

pub fn print(
    schema: &Schema,
    rows: Rows,
    screen: Option<Size>,
    look: &Look,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let names: Vec<String> = schema.fields().iter().map(|field| printable(field.name())).collect();
    let width = names.iter().map(|name| name.width()).max().unwrap_or(0);
    let padded = names.iter().map(|name| pad_str(name, width, Alignment::Left, None).into());
    let mut records = Records {
        names: padded.collect(),
        faint: if screen.is_some() { Style::new().dim() } else { Style::new() },
        out: BufWriter::new(out),
        number: 0,
    };
    if screen.is_none() {
        for batch in rows {
            records.write(&rows_of(&batch?, look)?)?;
        }
        return Ok(());
    }
    let (most, at_each_end) = look.rows(END_RECORDS);
    let Ends { head, hidden, tail } = Ends::of(rows, most, at_each_end, look)?;
    records.write(&head)?;
    if hidden > 0 {
        writeln!(records.out, "{}", records.faint.apply_to(ELLIPSIS))?;
    }
    records.number += hidden;
    records.write(&tail)?;
    let footer = shown_of(records.number - hidden, records.number, "row");
    writeln!(records.out, "{}", records.faint.apply_to(footer))?;
    Ok(records.out.flush()?)
}

impl Records<'_> {
    fn write(&mut self, rows: &[Row]) -> io::Result<()> {
        let Self { names, faint, out, number } = self;
        for row in rows {
            *number += 1;
            writeln!(out, "{}", faint.apply_to(format_args!("── row {number} ──")))?;
            for (name, value) in names.iter().zip(row) {
                match value {
                    Value::Text(text) => writeln!(out, "{name} │ {text}"),
                    mark => writeln!(out, "{name} │ {}", faint.apply_to(mark.text())),
                }?;
            }
        }
        out.flush()
    }
}

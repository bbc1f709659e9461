//! The `table` mode. `fit` cuts a table to the width of a screen, and `grid` draws it.

mod fit;
mod grid;

use std::io::Write;

use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::Schema;

pub use self::fit::cut;
use self::grid::{Column, Part, draw};
use super::cells::{Value, rows_of};
use super::ends::{Ends, shown_of};
use super::{Look, Rows};
use crate::cli::failure::Failure;
use crate::cli::terminal::Size;

/// The lines of the frame, the header, the gap, the count and the prompts around them.
const OTHER_LINES: usize = 9;
const FEWEST_END_ROWS: usize = 3;

/// How many rows of a complete table are measured and drawn together.
const PAGE_ROWS: usize = 10_000;

pub fn print(
    schema: &Schema,
    rows: Rows,
    screen: Option<Size>,
    look: &Look,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    match screen {
        Some(screen) => {
            let (most, at_each_end) = look.rows(at_each_end(screen));
            let ends = Ends::of(rows, most, at_each_end, look)?;
            print_ends(ends, columns(schema)?, screen, look, out)
        }
        None => print_all(rows, columns(schema)?, look, out),
    }
}

/// A table that must not scroll. `left_out` rows are already missing from the middle of `batch`.
pub fn print_frame(
    batch: &RecordBatch,
    left_out: usize,
    screen: Size,
    look: &Look,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    // If rows are missing, a limit below the batch's length makes sure that the gap is drawn.
    let most = if left_out > 0 { batch.num_rows() - 1 } else { batch.num_rows() };
    let most = most.min(2 * at_each_end(screen)).max(2);
    let mut ends =
        Ends::of(&mut std::iter::once(Ok(batch.clone())), most, at_each_end(screen), look)?;
    ends.hidden += left_out;
    print_ends(ends, columns(batch.schema_ref())?, screen, look, out)
}

fn columns(schema: &Schema) -> Result<Vec<Column>, Failure> {
    Ok(schema.fields().iter().map(|field| Column::of(field)).collect::<Result<_, _>>()?)
}

fn at_each_end(screen: Size) -> usize {
    (screen.height.saturating_sub(OTHER_LINES) / 2).max(FEWEST_END_ROWS)
}

/// Prints one table a page at a time. A later page may widen a column, but never narrows one.
fn print_all(
    rows: Rows,
    mut columns: Vec<Column>,
    look: &Look,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let mut part = Part {
        is_first: true,
        is_last: false,
        is_on_screen: false,
        has_header: !look.hides_header,
    };
    let mut page = Vec::new();
    for batch in rows {
        let batch = batch?;
        for start in (0..batch.num_rows()).step_by(PAGE_ROWS) {
            if page.len() >= PAGE_ROWS {
                draw(&mut columns, std::mem::take(&mut page), part, out)?;
                part.is_first = false;
            }
            page.extend(rows_of(
                &batch.slice(start, PAGE_ROWS.min(batch.num_rows() - start)),
                look,
            )?);
        }
    }
    Ok(draw(&mut columns, page, Part { is_last: true, ..part }, out)?)
}

fn print_ends(
    Ends { head: mut rows, hidden, tail }: Ends,
    mut columns: Vec<Column>,
    screen: Size,
    look: &Look,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let shown_rows = rows.len() + tail.len();
    let column_count = columns.len();
    if hidden > 0 {
        rows.push(vec![Value::Omitted; column_count]);
    }
    rows.extend(tail);
    let shown_columns = fit::fit(&mut columns, &mut rows, screen.width);
    draw(
        &mut columns,
        rows,
        Part { is_first: true, is_last: true, is_on_screen: true, has_header: !look.hides_header },
        out,
    )?;
    let mut footer = shown_of(shown_rows, shown_rows + hidden, "row");
    if shown_columns < column_count {
        footer += &format!(", {}", shown_of(shown_columns, column_count, "column"));
    }
    Ok(writeln!(out, "{}", console::style(footer).dim())?)
}

//! The `table` format.
//!
//! On a terminal a table fits the width, and a long result shows only its first and last rows.
//! Anywhere else every row and cell is printed whole. Neither holds the result in memory.

mod fit;
mod grid;

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};

use sipql::Batches;

use self::grid::{Column, Part, Row, Value, draw, rows_of};
use super::runner::Failure;

/// How many rows a terminal shows at each end of a long result.
const END_ROWS: usize = 20;

/// How many rows of a complete table are measured and drawn together.
const PAGE_ROWS: usize = 10_000;

/// Assumed for a terminal that does not give its width.
const DEFAULT_WIDTH: u16 = 80;

pub fn print(batches: &mut Batches, out: &mut dyn Write) -> Result<(), Failure> {
    let columns = batches
        .schema()?
        .fields()
        .iter()
        .map(|field| Column::of(field))
        .collect::<Result<_, _>>()?;
    if io::stdout().is_terminal() {
        let width = comfy_table::Table::new().width().filter(|&width| width > 0);
        print_ends(batches, columns, width.unwrap_or(DEFAULT_WIDTH).into(), out)
    } else {
        print_all(batches, columns, out)
    }
}

/// Prints one table a page at a time. A later page may widen a column, but never narrows one.
fn print_all(
    batches: &mut Batches,
    mut columns: Vec<Column>,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let (mut page, mut is_first) = (Vec::new(), true);
    for batch in batches {
        let batch = batch?;
        for start in (0..batch.num_rows()).step_by(PAGE_ROWS) {
            if page.len() >= PAGE_ROWS {
                draw(
                    &mut columns,
                    std::mem::take(&mut page),
                    Part { is_first, is_last: false },
                    out,
                )?;
                is_first = false;
            }
            page.extend(rows_of(&batch.slice(start, PAGE_ROWS.min(batch.num_rows() - start)))?);
        }
    }
    Ok(draw(&mut columns, page, Part { is_first, is_last: true }, out)?)
}

fn print_ends(
    batches: &mut Batches,
    mut columns: Vec<Column>,
    width: usize,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let (mut rows, mut tail, mut row_count) = (Vec::<Row>::new(), VecDeque::new(), 0);
    for batch in batches {
        let batch = batch?;
        let count = batch.num_rows();
        let for_head = count.min(END_ROWS - rows.len());
        let for_tail = END_ROWS.min(count - for_head);
        rows.extend(rows_of(&batch.slice(0, for_head))?);
        tail.extend(rows_of(&batch.slice(count - for_tail, for_tail))?);
        tail.drain(..tail.len().saturating_sub(END_ROWS));
        row_count += count;
    }
    let (shown_rows, column_count) = (rows.len() + tail.len(), columns.len());
    if shown_rows < row_count {
        rows.push(vec![Value::Omitted; column_count]);
    }
    rows.extend(tail);
    let shown_columns = fit::fit(&mut columns, &mut rows, width);
    draw(&mut columns, rows, Part { is_first: true, is_last: true }, out)?;
    write!(out, "{}", count("row", row_count, shown_rows))?;
    if shown_columns < column_count {
        write!(out, ", {}", count("column", column_count, shown_columns))?;
    }
    Ok(writeln!(out)?)
}

/// Such as `1 row` or `100 rows (40 shown)`.
fn count(noun: &str, all: usize, shown: usize) -> String {
    let count = format!("{all} {noun}{}", if all == 1 { "" } else { "s" });
    if shown < all { format!("{count} ({shown} shown)") } else { count }
}

//! Draws cells in a frame.

use std::io::{self, BufWriter, Write};

use comfy_table::{
    Attribute, Cell, CellAlignment, ColumnConstraint, ContentLineStyle, LineStyle, Table,
    TableStyle, Width,
};
use sipql::arrow::datatypes::Field;
use sipql::text::{printable, type_name};

use crate::cli::output::cells::{ELLIPSIS, Row, Value};

/// The spaces on the two sides of a cell's text.
pub const PADDING: u16 = 2;

/// Longer text goes on in the next line of its cell: comfy-table counts widths in 16 bits.
const LONGEST_LINE: usize = 10_000;

#[derive(Default)]
pub struct Column {
    pub name: String,
    pub type_name: String,
    pub is_number: bool,
    /// The width of the widest text drawn in it so far.
    drawn_width: u16,
}

impl Column {
    pub fn of(field: &Field) -> sipql::Result<Self> {
        let name = printable(field.name());
        let type_name = printable(&type_name(field)?);
        Ok(Self { name, type_name, is_number: field.data_type().is_numeric(), drawn_width: 0 })
    }

    /// The column that stands for those that are left out.
    pub fn omitted() -> Self {
        Self { name: ELLIPSIS.to_owned(), ..Self::default() }
    }
}

fn cell(value: Value) -> Cell {
    match value {
        Value::Text(text) => wrapped_cell(text),
        mark => Cell::new(mark.text()).add_attribute(Attribute::Dim),
    }
}

fn wrapped_cell(text: String) -> Cell {
    if text.len() <= LONGEST_LINE {
        return Cell::new_owned(text);
    }
    let characters: Vec<char> = text.chars().collect();
    let lines: Vec<String> = characters.chunks(LONGEST_LINE).map(String::from_iter).collect();
    Cell::new_owned(lines.join("\n"))
}

/// Which part of a table some rows are. The first has any header, and the last closes the frame.
#[derive(Clone, Copy)]
pub struct Part {
    pub is_first: bool,
    pub is_last: bool,
    pub is_on_screen: bool,
    pub has_header: bool,
}

impl Part {
    fn style(self) -> TableStyle {
        let sides = ContentLineStyle::new('│', '│', '│');
        let rule = |is_drawn, left, junction, right| {
            if is_drawn { LineStyle::new(left, '─', junction, right) } else { LineStyle::none() }
        };
        TableStyle::new()
            .top_border(rule(self.is_first, '┌', '┬', '┐'))
            .header_lines(sides)
            .header_separator(rule(true, '├', '┼', '┤'))
            .content_lines(sides)
            .bottom_border(rule(self.is_last, '└', '┴', '┘'))
    }
}

pub fn draw(
    columns: &mut [Column],
    rows: Vec<Row>,
    part: Part,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(part.style());
    if !(part.is_on_screen && console::colors_enabled()) {
        table.force_no_tty();
    }
    if part.is_first && part.has_header {
        let heading = |column: &Column| format!("{}\n{}", column.name, column.type_name);
        table.set_header(columns.iter().map(heading).map(wrapped_cell));
    }
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(cell)));
    let widths = table.column_max_content_widths();
    for ((column, drawn), width) in columns.iter_mut().zip(table.column_iter_mut()).zip(widths) {
        column.drawn_width = column.drawn_width.max(width);
        let width = Width::Fixed(column.drawn_width.saturating_add(PADDING));
        drawn.set_constraint(ColumnConstraint::LowerBoundary(width));
        if column.is_number {
            drawn.set_cell_alignment(CellAlignment::Right);
        }
    }
    let mut out = BufWriter::new(out);
    table.lines().try_for_each(|line| writeln!(out, "{line}"))?;
    out.flush()
}

//! Fits a table to a width: first by cutting long text, then by leaving out middle columns.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::grid::{Column, PADDING};
use crate::cli::output::cells::{ELLIPSIS, Row, Value};

/// Text is not cut narrower than this to make room for more columns. A timestamp just fits.
const NARROWEST_CUT: usize = 19;

/// What a column takes besides its text: its padding, and the line on its right.
const FRAME: usize = PADDING as usize + 1;

/// The widths that the text of a column can have.
#[derive(Clone, Copy)]
struct Need {
    least: usize,
    whole: usize,
}

impl Need {
    fn of<'a>(column: &Column, values: impl Iterator<Item = &'a Value>) -> Self {
        let widest_value = values.map(|value| value.text().width()).max().unwrap_or(0);
        let whole = widest_value.max(column.name.width()).max(column.type_name.width()).max(1);
        // A number without its last digits would be another number.
        let uncut = if column.is_number { widest_value } else { 0 };
        Self { least: whole.min(NARROWEST_CUT).max(uncut), whole }
    }

    fn capped(self, cap: usize) -> usize {
        cap.clamp(self.least, self.whole)
    }
}

/// Changes the table so that it is drawn at most `width` wide. Gives how many columns are left.
pub fn fit(columns: &mut Vec<Column>, rows: &mut [Row], width: usize) -> usize {
    let room = width.saturating_sub(1);
    let need = |(index, column)| Need::of(column, rows.iter().map(|row| &row[index]));
    let mut needs: Vec<Need> = columns.iter().enumerate().map(need).collect();
    let shown = columns_that_fit(&needs, room);
    if shown < columns.len() {
        let middle = shown.div_ceil(2)..columns.len() - shown / 2;
        columns.splice(middle.clone(), [Column::omitted()]);
        needs.splice(middle.clone(), [Need { least: 1, whole: 1 }]);
        for row in rows.iter_mut() {
            row.splice(middle.clone(), [Value::Omitted]);
        }
    }
    // All columns are capped at the largest width that fits, so the widest are cut first.
    let taken = |cap| needs.iter().map(|need| need.capped(cap) + FRAME).sum::<usize>();
    let cap = (0..=room).rev().find(|&cap| taken(cap) <= room).unwrap_or(0);
    // Only a lone column can be too wide even at its least.
    let excess = taken(cap).saturating_sub(room);
    for (index, (column, need)) in columns.iter_mut().zip(&needs).enumerate() {
        let width = need.capped(cap).saturating_sub(excess).max(1);
        cut(&mut column.name, width);
        cut(&mut column.type_name, width);
        for row in rows.iter_mut() {
            if let Value::Text(text) = &mut row[index] {
                cut(text, width);
            }
        }
    }
    shown
}

/// How many columns, taken from the two ends in turn, fit in `room`. It is at least one.
fn columns_that_fit(needs: &[Need], room: usize) -> usize {
    let least = |need: &Need| need.least + FRAME;
    if needs.iter().map(least).sum::<usize>() <= room {
        return needs.len();
    }
    let mut taken = ELLIPSIS.width() + FRAME;
    let from_both_ends =
        needs.iter().zip(needs.iter().rev()).flat_map(|(left, right)| [left, right]);
    let fitting = from_both_ends.take_while(|need| {
        taken += least(need);
        taken <= room
    });
    fitting.count().max(1)
}

/// Shortens `text` to `width` cells of the terminal, between characters as a reader sees them.
pub fn cut(text: &mut String, width: usize) {
    if text.width() <= width {
        return;
    }
    let mut taken = ELLIPSIS.width();
    let first_beyond = text.grapheme_indices(true).find(|(_, character)| {
        taken += character.width();
        taken > width
    });
    if let Some((end, _)) = first_beyond {
        text.replace_range(end.., ELLIPSIS);
    }
}

#[cfg(test)]
mod tests {
    use sipql::arrow::datatypes::{DataType, Field};

    use super::super::grid::{Part, draw};
    use super::*;

    /// The lines of a one-row table of `cells`, of which those that start with a digit are numbers.
    fn fitted(cells: &[&str], width: usize) -> Vec<String> {
        let column = |cell: &&str| {
            let is_number = cell.starts_with(|c: char| c.is_ascii_digit());
            let data_type = if is_number { DataType::Int64 } else { DataType::Utf8 };
            Column::of(&Field::new("c", data_type, true)).unwrap()
        };
        let mut columns = cells.iter().map(column).collect();
        let mut rows = vec![cells.iter().map(|&cell| Value::Text(cell.to_owned())).collect()];
        fit(&mut columns, &mut rows, width);
        let mut out = Vec::new();
        draw(
            &mut columns,
            rows,
            Part { has_header: true, is_first: true, is_last: true, is_on_screen: false },
            &mut out,
        )
        .unwrap();
        String::from_utf8(out).unwrap().lines().map(str::to_owned).collect()
    }

    #[test]
    fn long_text_is_cut_and_numbers_are_not() {
        let lines = fitted(&[&"x".repeat(99), "1234567890123456789012"], 50);
        assert_eq!(lines[4], format!("│ {}… │ 1234567890123456789012 │", "x".repeat(20)));
    }

    #[test]
    fn middle_columns_give_way() {
        assert_eq!(fitted(&["1", "2", "3", "4", "5"], 35)[4], "│      1 │      2 │ … │      5 │");
    }

    #[test]
    fn no_line_is_wider_than_the_terminal() {
        let cells = [&"日本語".repeat(20), "12345", &"e\u{301}".repeat(50), "", &"👩‍🔬".repeat(30)];
        for (count, width) in (1..=cells.len()).flat_map(|n| (10..120).map(move |w| (n, w))) {
            let lines = fitted(&cells[..count], width);
            assert!(lines[0].width() <= width, "{count} columns in {width}");
            assert!(lines.iter().all(|line| line.width() == lines[0].width()), "{lines:#?}");
        }
    }
}

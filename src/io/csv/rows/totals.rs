//! Finds the rows that may be totals or subtotals. The [`Ledger`](super::Ledger) then judges them.

use std::sync::LazyLock;

use super::record::Kind;
use crate::io::csv::infer::{DecimalMark, Figure, is_among};
use crate::io::csv::scan::Chunk;

static TOTALS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let words = "total totals subtotal subtotals grandtotal sum summe gesamt gesamtsumme \
                 gesamtergebnis zwischensumme totalsumme insgesamt totaal totalt totale totaux somme \
                 razem celkem toplam yhteensä Összesen Итого ИТОГО Всего 合计 合計 总计 小计 小計 합계 총계";
    words.split(' ').collect()
});

/// The words that may stand before one of [`TOTALS`], or before `balance`.
const GRAND: &str = "grand sub overall closing ending";

/// A label stands in one of a row's first so many cells.
const LABEL_COLUMNS: usize = 3;

/// A last row's numbers are compared with the sum of so many rows above it.
const WEIGHED_ROWS: usize = 8;

/// Sums are kept for both, since a column's decimal mark is not known yet.
pub(super) const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

/// Which rows of an input are looked at for the label of a total.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::io::csv) enum Totals {
    /// None, since it has no totals or the user wants them as data.
    Absent,
    /// The last, and those that start with a label, as the screen finds them.
    Unlikely,
    /// All of them.
    Likely,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    /// `Total:` or `Grand total`.
    Total,
    /// `North Total` and `All regions`, but also `Total Recall`.
    Loose,
    Average,
    /// A last row with nothing but numbers.
    Blank,
    /// A last row with any other label, and numbers that outweigh those above it.
    Unknown,
}

/// The label of a row, and the column that it stands in.
pub(super) struct RowLabel {
    pub label: Label,
    pub column: usize,
}

/// A number in a row, and how far rounding may have moved it.
#[derive(Clone, Copy)]
pub(super) struct Amount {
    pub value: f64,
    pub tolerance: f64,
}

impl Amount {
    /// A duration such as `4:30:00` counts in seconds.
    pub fn of(cell: &[u8], mark: DecimalMark) -> Option<Self> {
        let text = str::from_utf8(cell).ok()?.trim();
        if text.contains(':') {
            let add = |seconds: f64, part: &str| Some(seconds * 60.0 + part.parse::<f64>().ok()?);
            return Some(Self { value: text.split(':').try_fold(0.0, add)?, tolerance: 0.0 });
        }
        let figure = Figure::parse(text)?;
        let plain = [mark].into_iter().chain(MARKS).find_map(|mark| figure.plain(mark, None))?;
        let fraction = plain.split_once('.').map_or("", |(_, fraction)| fraction);
        let value: f64 = plain.parse().ok().filter(|value: &f64| value.is_finite())?;
        let is_rounded = !fraction.is_empty() && !plain.contains('e');
        let rounding = if is_rounded { 0.5 * 0.1_f64.powi(fraction.len() as i32) } else { 0.0 };
        Some(Self { value, tolerance: rounding + value.abs() * 1e-9 })
    }
}

/// The words that the label of a total may start with.
pub(super) fn first_words() -> impl Iterator<Item = &'static str> {
    TOTALS.iter().copied().chain(GRAND.split(' '))
}

fn is_total(word: &[u8]) -> bool {
    TOTALS.iter().any(|total| total.as_bytes().eq_ignore_ascii_case(word))
}

impl Label {
    pub fn of_cell(cell: &[u8]) -> Option<Self> {
        let mut words = cell.split(|byte| b" -:*.(".contains(byte)).filter(|word| !word.is_empty());
        let first = words.next().filter(|_| cell.len() < 64)?;
        let is_grand = |last: &[u8]| {
            (is_total(last) || last.eq_ignore_ascii_case(b"balance")) && is_among(first, GRAND)
        };
        // The last word and a middle word, if the cell has so many.
        match (words.next_back(), words.next()) {
            (None, _) if is_total(first) => Some(Self::Total),
            (None, _) if is_among(first, "average avg mean") => Some(Self::Average),
            (None, _) => is_among(first, "all overall tot ytd ensemble").then_some(Self::Loose),
            (Some(last), None) if is_grand(last) => Some(Self::Total),
            (Some(_), None) if first.eq_ignore_ascii_case(b"all") => Some(Self::Loose),
            (Some(last), _) => (is_total(first) || is_total(last)).then_some(Self::Loose),
        }
    }
}

impl RowLabel {
    /// The label of a row that [`Totals::suspects`] picked.
    pub fn of_suspect(chunk: &Chunk, row: usize) -> Option<Self> {
        Self::known(chunk, row).or_else(|| Self::of_last_row(chunk, row))
    }

    /// The first cell of `row` that has the wording of a total.
    fn known(chunk: &Chunk, row: usize) -> Option<Self> {
        (0..chunk.shape.width.min(LABEL_COLUMNS)).find_map(|column| {
            let cell = chunk.column(column).content(row).trim_ascii();
            let is_figure = cell.first().is_none_or(u8::is_ascii_digit)
                && cell.last().is_none_or(u8::is_ascii_digit);
            if is_figure {
                return None;
            }
            Some(Self { label: Label::of_cell(cell)?, column })
        })
    }

    /// What marks the last `row` of a table as a possible total, though it has no known wording.
    fn of_last_row(chunk: &Chunk, row: usize) -> Option<Self> {
        let record = chunk.record(row)?;
        // `,69,15`.
        let is_figure = |at: usize| matches!(record.kind(at), Kind::Missing | Kind::Number);
        if record.cell(0).is_empty() && (0..record.width()).all(is_figure) {
            return Some(Self { label: Label::Blank, column: 0 });
        }
        // `I alt,69,15`.
        if row < 3 || record.kind(0) != Kind::Word {
            return None;
        }
        // In a full row of a short table, one large number is too often chance.
        let is_emptier = chunk.record(row - 1).is_some_and(|above| record.filled < above.filled);
        let needed = if is_emptier || row >= WEIGHED_ROWS { 1 } else { 2 };
        (outweighing_cells(chunk, row) >= needed)
            .then_some(Self { label: Label::Unknown, column: 0 })
    }
}

/// How many numbers of `row` are at least the sum of the few above them.
pub(super) fn outweighing_cells(chunk: &Chunk, row: usize) -> usize {
    let outweighs = |&column: &usize| {
        let amount = |row: usize| Amount::of(chunk.column(column).content(row), DecimalMark::Point);
        let above = (row.saturating_sub(WEIGHED_ROWS)..row).filter_map(amount);
        let sum: f64 = above.map(|amount| amount.value).sum();
        amount(row).is_some_and(|own| sum > 0.0 && own.value + own.tolerance >= sum)
    };
    let kinds = &chunk.shape.kinds;
    (0..kinds.len()).filter(|&column| kinds[column] == Kind::Number).filter(outweighs).count()
}

impl Totals {
    /// The rows of `chunk` that may be totals, in order.
    pub fn suspects(self, chunk: &Chunk) -> Vec<usize> {
        let last = chunk.rows().checked_sub(1).filter(|_| chunk.text.is_last);
        let is_searched = self == Self::Likely || chunk.may_have_totals;
        let has_figures = chunk.shape.kinds.iter().any(|kind| kind.is_value());
        let has_rows_to_look_at = is_searched || last.is_some();
        if self == Self::Absent || !has_rows_to_look_at || !has_figures {
            return Vec::new();
        }
        chunk.with_fields(|chunk| {
            let is_suspect = |&row: &usize| {
                if Some(row) == last {
                    return RowLabel::of_suspect(chunk, row).is_some();
                }
                let starts_like_a_total =
                    || !chunk.shape.screen.passes(&chunk.text.buffer[chunk.offset_of(row)..]);
                let is_looked_at = self == Self::Likely || is_searched && starts_like_a_total();
                is_looked_at && RowLabel::known(chunk, row).is_some()
            };
            (0..chunk.rows()).filter(is_suspect).collect()
        })
    }

    /// The rows that the user means by `skip_totals => true`.
    pub fn labelled(chunk: &Chunk) -> Vec<usize> {
        chunk.with_fields(|chunk| {
            (0..chunk.rows()).filter(|&row| RowLabel::known(chunk, row).is_some()).collect()
        })
    }
}

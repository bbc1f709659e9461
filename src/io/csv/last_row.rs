//! Notices a last row that looks like a total or a note. Nothing sets it apart from the data, so it
//! is kept, and the user is told.

use parking_lot::Mutex;

use super::chunk::Chunk;
use super::footnotes::{closes_a_table, is_note};
use super::record::{Record, is_among, records_of, words};

const TOTALS: &str = "total totals subtotal sum summe gesamt insgesamt totaal totalt totale";

/// Whether a cell is a label such as `Total:`, `Grand total` or `Closing balance`.
pub(super) fn is_total(cell: &[u8]) -> bool {
    let mut words = words(cell.strip_suffix(b":").unwrap_or(cell));
    match (words.next(), words.next(), words.next()) {
        (Some(only), None, _) => is_among(only, TOTALS),
        (Some(first), Some(second), None) => {
            is_among(first, "grand overall sub") && is_among(second, TOTALS)
                || is_among(first, "closing ending") && is_among(second, "balance")
        }
        _ => false,
    }
}

/// Whether `record`, the last row of `chunk`, has no label and a number that those above add up to.
fn is_bare_sum(record: &Record, chunk: &Chunk) -> bool {
    let number = |cell: &[u8]| str::from_utf8(cell).ok()?.trim().parse::<f64>().ok();
    let adds_up = |chunk: &Chunk, column: usize| {
        number(record.cell(column)).is_some_and(|total| {
            let above = (0..chunk.rows() - 1).map(|row| chunk.column(column).content(row));
            let sum: f64 = above.filter_map(number).sum();
            total != 0.0 && (sum - total).abs() <= total.abs() * 1e-9
        })
    };
    chunk.rows() > 2
        && record.cell(0).is_empty()
        && chunk.with_fields(|chunk| (1..chunk.dialect.width).any(|column| adds_up(chunk, column)))
}

fn is_odd(record: &Record, chunk: &Chunk) -> bool {
    let (label, dialect) = (record.first_filled(), chunk.dialect);
    if dialect.width == 1 {
        return closes_a_table(label);
    }
    // `Total` may be a category like any other.
    let is_new =
        |chunk: &Chunk| (0..chunk.rows() - 1).all(|row| chunk.column(0).content(row) != label);
    is_total(label) && chunk.with_fields(is_new)
        || record.filled().count() == 1 && is_note(record, dialect)
        || is_bare_sum(record, chunk)
}

#[derive(Default)]
struct Seen {
    /// The origin of the furthest chunk, and the offset of its last row.
    furthest: (u64, usize),
    /// The place of that row, if it is odd.
    odd: Option<u64>,
    has_ended: bool,
}

/// The last chunk may have no rows, so every chunk is looked at, and the furthest counts.
#[derive(Default)]
pub(super) struct LastRow(Mutex<Seen>);

impl LastRow {
    /// `origin` grows from one chunk to the next.
    /// `place` turns an offset into a place in the input.
    pub fn observe(&self, chunk: &Chunk, origin: u64, place: impl Fn(usize) -> u64) {
        let last = chunk.rows().checked_sub(1).map(|row| {
            let offset = chunk.offset_of(row);
            let record = records_of(&chunk.text.from(offset), chunk.dialect).next();
            let odd = record.filter(|record| record.start == offset && is_odd(record, chunk));
            ((origin, offset), odd.map(|_| place(offset)))
        });
        let mut seen = self.0.lock();
        seen.has_ended |= chunk.text.is_last;
        if let Some(last) = last.filter(|(at, _)| *at >= seen.furthest) {
            (seen.furthest, seen.odd) = last;
        }
    }

    /// `line` gives the line of a place.
    pub fn note(&self, line: impl Fn(u64) -> usize) -> Option<String> {
        let seen = self.0.lock();
        let line = line(seen.odd.filter(|_| seen.has_ended)?);
        Some(format!(
            "the last row, on line {line}, looks like a total or a note, and is read as data; \
             skip_last => LINES leaves out lines at the end, footnotes counted"
        ))
    }
}

/// Where the last `lines` lines of `bytes` start. Blank ones do not count.
pub(super) fn start_of_last_lines(bytes: &[u8], lines: usize) -> usize {
    (0..lines).fold(bytes.len(), |end, _| {
        memchr::memrchr2(b'\n', b'\r', bytes[..end].trim_ascii_end()).map_or(0, |at| at + 1)
    })
}

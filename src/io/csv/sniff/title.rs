//! Finds where the table starts, below any title, settings or summary.

use super::header::has_plain_header;
use crate::io::csv::rows::{Kind, Record, column_kinds, words};

/// A line of a title may have this many cells, however narrow the table.
const CAPTION_CELLS: usize = 3;

/// A small table above a wider one, as a bank's balances are, has at most this many rows.
const SUMMARY_ROWS: usize = 12;

#[derive(Clone, Copy, Default)]
pub(super) struct Title {
    pub rows: usize,
    /// Whether the title is known only by its shape, since no plain header follows it.
    pub is_by_shape: bool,
}

impl Title {
    /// The longest title above a plain header, or else the shortest that is shaped like one.
    pub fn find(records: &[Record]) -> Self {
        let mut lengths =
            (1..records.len()).filter(|&rows| may_be_a_title(&records[..rows], &records[rows..]));
        if let Some(rows) = lengths.clone().rfind(|&rows| has_plain_header(&records[rows..])) {
            return Self { rows, is_by_shape: false };
        }
        let by_shape = lengths.find(|&rows| is_title_by_shape(&records[..rows], &records[rows..]));
        by_shape.map_or(Self::default(), |rows| Self { rows, is_by_shape: true })
    }
}

/// Whether `table` has several columns, and no record `above` it looks like one of its rows.
fn may_be_a_title(above: &[Record], table: &[Record]) -> bool {
    table[0].filled > 1
        && (0..above.len()).all(|index| is_a_title_line(index, above, table))
        && most(table, |row| row.width() > 1)
        && !is_a_table_of_its_own(above, table)
}

fn is_a_title_line(index: usize, above: &[Record], table: &[Record]) -> bool {
    let record = &above[index];
    let head = &table[0];
    let touches_the_table = index + 1 == above.len() && !head.follows_a_gap;
    if touches_the_table && record.cell(0).is_empty() {
        // `,2023,,2024,` groups the names below it, which `Top` finds out later. But `,a,b` at the
        // start of a text is the header itself, with no name for the labels of the rows.
        let is_the_header = index == 0 && record.filled + 1 >= head.filled;
        return !is_the_header;
    }
    is_sparse(record, head)
        || is_a_remark(record, head)
        || is_a_station_line(record, table)
        || above.len() > 1 && is_a_setting(record, table)
}

/// `Spending,,` or `Owner,Bo` above `id,shop,paid`.
fn is_sparse(record: &Record, head: &Record) -> bool {
    let is_short = record.filled <= CAPTION_CELLS && record.filled < head.filled;
    let is_half_empty = record.filled * 2 <= head.filled;
    is_half_empty || is_short && (record.extent() < head.extent() || record.is_labelled())
}

/// `Period:,Spring`, `# run 7, bench B` or `Spending so far, by shop`.
fn is_a_remark(record: &Record, head: &Record) -> bool {
    let is_labelled = record.cell(0).ends_with(b":")
        && !record.cell(1).ends_with(b":")
        && record.filled <= CAPTION_CELLS;
    let is_comment = record.cell(0).starts_with(b"# ") && record.width() != head.width();
    let is_prose = record.is_spaced && !head.is_spaced && words(record.cell(0)).count() > 1;
    is_labelled || is_comment || is_prose
}

/// `TOA5,Mast,CR300,0001,Hourly`, as a logger puts it above a narrower table.
fn is_a_station_line(record: &Record, table: &[Record]) -> bool {
    let is_narrower =
        |row: &Record| row.width() == table[0].width() && row.width() < record.extent();
    record.kind(0) == Kind::Word && record.has_values() && table.iter().all(is_narrower)
}

/// `Sample,14` before a gap. It may be as wide as the table if the rows start with no word.
fn is_a_setting(record: &Record, table: &[Record]) -> bool {
    let is_key_and_value = record.filled <= CAPTION_CELLS && record.kind(0) == Kind::Word;
    let is_unlike_the_rows =
        || record.extent() != table[0].extent() || column_kinds(&table[1..], 1)[0].is_value();
    table[0].follows_a_gap && is_key_and_value && is_unlike_the_rows()
}

/// Whether the records `above` have a header and rows of their own, which the user may want.
fn is_a_table_of_its_own(above: &[Record], table: &[Record]) -> bool {
    let captions = above.iter().take_while(|row| row.filled == 1).count();
    let rows = &above[captions..];
    if rows.len() < 3 || is_a_summary(rows, table) {
        return false;
    }
    let is_even = rows.iter().all(|row| row.extent() == rows[0].extent());
    let has_a_header = !rows[0].is_labelled() && has_plain_header(rows);
    // With no gap, a row without values may be the start of the lower table's title.
    let ends_plainly = table[0].follows_a_gap || rows[1..].iter().all(Record::has_values);
    is_even && has_a_header && ends_plainly
}

/// A few narrow rows such as `Balance,120.5`, and then a gap.
fn is_a_summary(rows: &[Record], table: &[Record]) -> bool {
    let is_small =
        rows.len() <= SUMMARY_ROWS && rows.iter().all(|row| row.filled < table[0].filled);
    let is_labelled = table.len() > 2 && rows.iter().all(|row| row.kind(0) == Kind::Word);
    table[0].follows_a_gap && is_small && (is_labelled || rows.len() <= table.len())
}

/// Whether at least three in four `rows` pass the test.
fn most(rows: &[Record], test: impl Fn(&Record) -> bool) -> bool {
    rows.iter().filter(|row| test(row)).count() * 4 >= rows.len() * 3
}

/// Whether the records `above` start with a title, and `table` is too regular to be lines of text.
fn is_title_by_shape(above: &[Record], table: &[Record]) -> bool {
    let title = &above[0];
    let head = &table[0];
    let rows = &table[1..];
    let is_a_caption = title.filled == 1 || title.is_labelled() || is_a_remark(title, head);
    let fits = |row: &Record| row.extent() <= head.extent() && row.width() >= head.extent();
    if !is_a_caption || !most(rows, fits) {
        return false;
    }
    let is_set_apart = above[1..].iter().chain([head]).any(|record| record.follows_a_gap);
    let has_names = !head.has_values();
    if rows.is_empty() {
        // `Staff`, a gap, and `name,role,town`.
        return is_set_apart && has_names && head.width() > 2 && !head.is_spaced;
    }
    let is_phrase = words(title.first_filled()).count() > 1 || title.cell(0).starts_with(b"#");
    if title.width() >= head.width() {
        // `Staff list,` above `name,role`. A padded title could be a header that lacks some names.
        let is_unlike_a_header =
            title.extent() != head.extent() && (is_phrase || head.extent() > CAPTION_CELLS);
        return has_names && (is_set_apart || is_unlike_a_header);
    }
    // `Staff list` above `name,role`. The title could be the name of a single column, and `Ng, Ada`
    // and `2,5` are single values more often than rows.
    let is_one_value = head.is_spaced || head.width() == 2 && !has_names;
    let has_columns = !is_one_value && rows.iter().all(|row| row.width() == head.width());
    is_set_apart || has_columns && (is_phrase || has_names && head.width() > 2)
}

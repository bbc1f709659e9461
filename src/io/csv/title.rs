//! Finds where the table starts: below any title and note rows, under a header of one row or two.

use std::collections::HashSet;

use super::encoding::to_text;
use super::header::{Kind, has_numbered_names, has_plain_header, has_values, judge, kind};
use super::options::Options;
use super::record::{Record, column, is_among, starts_with_a_letter, words};

/// A note may have this many cells, however narrow the table.
const NOTE_CELLS: usize = 3;

/// A small table above a longer and wider one, as a bank's balances are, has at most this many
/// rows.
const SUMMARY_ROWS: usize = 12;

/// What people write in place of a number. A row of these is data.
const PLACEHOLDERS: &str =
    "unknown missing absent pending none nil tbd tba tbc error closed n.a. na nd x yes no";

/// Words that name a column more often than they are a value in one.
const HEADINGS: &str = "name id code key label type category description date time year unit units \
                        total sum mean average median min max number percent rate amount value \
                        price cost quantity score";

const UNITS: &str = "% s ms sec min h hours days years m mm cm km nm ft g mg kg t lb l ml k c f \
                     degc degf °c °f v mv a ma w kw kwh hz pa hpa kpa bar ppm usd eur gbp $ € £ \
                     m/s km/h mph count units km2 m2 m3 m² m³ µm µg µl mg/l mw mwh gb mb kb \
                     persons thousands millions tonnes percent euros dollars seconds minutes \
                     metres meters";

/// Which of the leading records are what.
#[derive(Clone, Copy, Default)]
pub(super) struct Top {
    pub title_rows: usize,
    pub header_rows: usize,
    /// Whether only its shape tells the title from the table, which is all text or has no header.
    pub is_by_shape: bool,
    /// Whether the first row of the table could as well be data as a header.
    pub is_doubtful: bool,
}

impl Top {
    pub fn find(records: &[Record], options: &Options) -> Self {
        if records.is_empty() {
            return Self::default();
        }
        let has_title = options.skip.is_none() && options.header != Some(false);
        let mut places = (1..records.len())
            .filter(|&place| has_title && are_notes(&records[..place], &records[place..], options));
        let plain = places.clone().rfind(|&place| has_plain_header(&records[place..], options));
        let title_rows = plain
            .or_else(|| {
                places
                    .find(|&place| is_title_by_shape(&records[..place], &records[place..], options))
            })
            .unwrap_or(0);
        let is_by_shape = plain.is_none() && title_rows > 0;
        let top = Self { title_rows, is_by_shape, ..Self::default() };
        if let Some(given) = options.header_rows.or(options.header.map(usize::from)) {
            // The upper row of a header is often as empty as a title.
            let upper_rows = (0..title_rows).rev().take(given.saturating_sub(1));
            let title_rows = upper_rows
                .take_while(|&row| records[row].extent() > 1 && !records[row + 1].follows_a_blank)
                .last()
                .unwrap_or(title_rows);
            return Self { title_rows, header_rows: given.min(records.len() - title_rows), ..top };
        }
        let spans_two_rows = |&first: &usize| has_two_row_header(&records[first..], options);
        match title_rows.checked_sub(1).into_iter().chain([title_rows]).find(spans_two_rows) {
            Some(title_rows) => Self { title_rows, header_rows: 2, ..Self::default() },
            None => {
                let verdict = judge(&records[title_rows], &records[title_rows + 1..], options);
                let header_rows = usize::from(verdict.is_header);
                Self { header_rows, is_doubtful: verdict.is_doubtful, ..top }
            }
        }
    }

    /// The rows of the header, and those of data.
    pub fn split(self, records: &[Record]) -> (&[Record], &[Record]) {
        records[self.title_rows..].split_at(self.header_rows)
    }
}

/// Whether each record `above` is less of a row than the first of `table`.
fn are_notes(above: &[Record], table: &[Record], options: &Options) -> bool {
    let (head, names) = (&table[0], table[0].filled().count());
    let is_word = |record: &Record| kind(record.cell(0), options) == Kind::Word;
    // Keys and their values may be as wide as the table, but are not shaped like its rows.
    let may_be_keys = || {
        let mut extents = above.iter().map(Record::extent).filter(|extent| *extent > 1);
        let is_uneven = extents.next().is_some_and(|first| extents.any(|other| other != first));
        head.follows_a_blank && above.len() > 1 && (is_uneven || !table[1..].iter().any(is_word))
    };
    let is_note = |(place, record): (usize, &Record)| {
        let (filled, is_last) = (record.filled().count(), place + 1 == above.len());
        if record.cell(0).is_empty() && is_last && !head.follows_a_blank {
            // The upper row of a header, or a header that has no name for the labels of the rows.
            return place > 0 || filled + 1 < names;
        }
        let is_short = filled <= NOTE_CELLS && filled < names;
        filled <= names / 2
            || is_short && (record.extent() < head.extent() || record.is_labelled())
            || filled <= NOTE_CELLS
                && record.cell(0).ends_with(b":")
                && !record.cell(1).ends_with(b":")
            || record.cell(0).starts_with(b"# ") && (!is_last || record.width() != head.width())
            || record.is_spaced && !head.is_spaced && words(record.cell(0)).count() > 1
            || filled <= NOTE_CELLS && is_word(record) && may_be_keys()
    };
    let is_table = || {
        let is_even = above.iter().all(|record| record.extent() == above[0].extent());
        let is_summary = head.follows_a_blank && above.len() <= table.len().min(SUMMARY_ROWS);
        above.len() > 2
            && !is_summary
            && is_even
            && above[0].extent() > 1
            && !above[0].is_labelled()
            && has_plain_header(above, options)
    };
    names > 1
        && above.iter().enumerate().all(is_note)
        && most(table, |row| row.width() > 1)
        && !is_table()
}

/// Whether at least three in four `rows` pass the test.
fn most(rows: &[Record], test: impl Fn(&Record) -> bool) -> bool {
    rows.iter().filter(|row| test(row)).count() * 4 >= rows.len() * 3
}

/// Whether the notes `above` start with a title, and `table` is too regular to be lines of text.
fn is_title_by_shape(above: &[Record], table: &[Record], options: &Options) -> bool {
    let (title, head, rows) = (&above[0], &table[0], &table[1..]);
    let is_set_apart =
        head.follows_a_blank || above[1..].iter().any(|record| record.follows_a_blank);
    let is_phrase = words(title.first_filled()).count() > 1;
    let is_title =
        title.filled().count() == 1 || title.is_labelled() || title.is_spaced && !head.is_spaced;
    let could_be_header = title.extent() == head.extent() && !is_set_apart;
    let is_regular =
        most(rows, |row| row.extent() <= head.extent() && row.width() >= head.extent());
    let is_names = head.filled().all(|cell| kind(cell, options) == Kind::Word);
    let is_likely = if title.width() >= head.width() {
        is_names && (is_set_apart || is_phrase || head.extent() > NOTE_CELLS)
    } else {
        // `Ng, Ada` and `2,5` are single values more often than rows.
        let is_one_value = head.is_spaced || head.width() == 2 && !is_names;
        let is_even = rows.iter().all(|row| row.width() == head.width());
        is_set_apart || is_even && !is_one_value && (is_phrase || is_names && head.width() > 2)
    };
    let is_empty_table = is_set_apart && is_names && head.width() > 2 && !head.is_spaced;
    is_title && !could_be_header && is_regular && is_likely && (!rows.is_empty() || is_empty_table)
}

/// Whether the first two records are both names, above columns of numbers.
fn has_two_row_header(records: &[Record], options: &Options) -> bool {
    let [upper, lower, rows @ ..] = records else { return false };
    let kind_of = |cell: &[u8]| kind(cell, options);
    let is_value = |cell: &[u8]| kind_of(cell).is_value();
    let has_years = || {
        has_numbered_names(lower, rows, options)
            || lower.filled().all(|cell| is_year(cell) || !is_value(cell))
                && has_repeats(lower.filled())
    };
    if lower.follows_a_blank
        || upper.first_filled().ends_with(b":")
        || upper.is_spaced && !lower.is_spaced
        || has_values(lower, options) && !has_years()
        || upper.filled().any(|cell| kind_of(cell) == Kind::Number && !is_year(cell))
    {
        return false;
    }
    let is_numeric = |&index: &usize| {
        let mut kinds =
            column(rows, index).map(kind_of).filter(|kind| *kind != Kind::Missing).peekable();
        kinds.peek().is_some() && kinds.all(|kind| kind == Kind::Number)
    };
    let (numeric, others): (Vec<usize>, Vec<usize>) =
        (0..upper.width().max(lower.width())).partition(is_numeric);
    let below: Vec<&[u8]> =
        numeric.iter().map(|&index| lower.cell(index)).filter(|cell| is_a_part(cell)).collect();
    let has_label = others.iter().any(|&index| is_a_part(lower.cell(index)));
    // A title has its one cell above the first column too.
    let may_be_a_title = numeric.iter().all(|&index| index == 0 || upper.cell(index).is_empty())
        && (has_label || upper.filled().count() < lower.width());
    let is_name = |cell: &&[u8]| {
        is_unit(cell) || is_year(cell) || is_wording(cell) && kind_of(cell) == Kind::Word
    };
    if below.is_empty()
        || !below.iter().all(is_name)
        || may_be_a_title
        || has_repeats(names(&records[..2]).iter().flatten().filter(|name| !name.is_empty()))
    {
        return false;
    }
    if numeric.iter().any(|&index| upper.cell(index).is_empty())
        || upper.filled().count() * 2 <= lower.filled().count()
    {
        // Merged cells leave gaps between them, where a note has its few cells side by side.
        let has_gap = upper.extent() > upper.filled().count() || lower.cell(0).is_empty();
        let has_date = upper.filled().any(|cell| kind_of(cell) == Kind::Other);
        return has_repeats(lower.filled()) || upper.filled().count() > 1 && has_gap && !has_date;
    }
    // The upper row would do alone, so the lower must not pass for a row of data.
    let are_units = below.iter().all(|cell| is_unit(cell))
        && (!has_label || below.iter().any(|cell| cell.len() > 1));
    let are_distinct_words = !below.iter().any(|cell| is_year(cell)) && !has_repeats(below.iter());
    let are_names = match has_label {
        true => lower.filled().any(|cell| is_among(cell, HEADINGS)),
        false => are_distinct_words || !others.is_empty(),
    };
    // Above one column of numbers, a word is as likely to be a first value that is missing.
    let is_lone_name = || match has_label {
        true => {
            lower.filled().all(|cell| is_among(cell, HEADINGS))
                && !upper.filled().any(|cell| is_among(cell, "value"))
        }
        false => {
            let is_full = |&index: &usize| column(rows, index).count() == rows.len();
            are_distinct_words && others.iter().any(is_full)
        }
    };
    has_repeats(upper.filled())
        || are_units
        || if below.len() > 1 { are_names } else { is_lone_name() }
}

fn is_year(cell: &[u8]) -> bool {
    matches!(cell, [b'1', b'9', b'0'..=b'9', b'0'..=b'9'] | [b'2', b'0', b'0'..=b'9', b'0'..=b'9'])
}

fn is_unit(cell: &[u8]) -> bool {
    let is_bracketed = matches!(cell, [b'(', .., b')'] | [b'[', .., b']']);
    let unspaced: Vec<u8> = words(cell).flatten().copied().collect();
    is_among(&unspaced, UNITS)
        || is_bracketed && is_wording(cell)
        || is_bracketed && is_among(&cell[1..cell.len() - 1], UNITS)
}

fn is_wording(cell: &[u8]) -> bool {
    starts_with_a_letter(cell) && !is_among(cell, PLACEHOLDERS)
}

/// Whether a cell below a name adds to it. A dash stands for no unit.
fn is_a_part(cell: &[u8]) -> bool {
    !matches!(cell, b"" | b"-")
}

fn has_repeats<T: Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    !items.all(|item| seen.insert(item))
}

/// Puts `upper` before the names of the rows below it. A cell reaches over the empty ones to its
/// right, as merged cells do, if it has a name below it too.
fn joined_names(upper: &Record, lower: &[String]) -> Vec<String> {
    let mut group: &[u8] = &[];
    let name = |index: usize| {
        let below = lower.get(index).filter(|name| is_a_part(name.as_bytes()));
        if !upper.cell(index).is_empty() || below.is_none() {
            group = upper.cell(index);
        }
        let name = format!("{} {}", to_text(group), below.map_or("", String::as_str));
        if below.is_none() {
            group = &[];
        }
        name.trim().to_owned()
    };
    (0..upper.width().max(lower.len())).map(name).collect()
}

/// The names in a header of any number of rows.
pub(super) fn names(header: &[Record]) -> Option<Vec<String>> {
    let (last, above) = header.split_last()?;
    let names = last.values().map(|name| to_text(name).trim().to_owned()).collect();
    Some(above.iter().rfold(names, |lower: Vec<String>, upper| joined_names(upper, &lower)))
}

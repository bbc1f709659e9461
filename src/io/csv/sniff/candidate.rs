//! The head of a text as one separator reads it.

use super::leading::RECORDS_READ;
use super::quoting::{Reading, read_with};
use super::top::Top;
use crate::io::csv::dialect::{Dialect, Separator};
use crate::io::csv::options::Options;
use crate::io::csv::rows::{Kind, Record, Shape};
use crate::io::csv::scan::Text;

/// The first records of a text in one dialect, without any footnotes.
pub(super) struct Candidate {
    pub dialect: Dialect,
    pub records: Vec<Record>,
    pub top: Top,
    /// Whether the header has the mark of [`verbatim`](crate::io::csv::verbatim).
    pub is_verbatim: bool,
}

impl Candidate {
    pub fn new(text: &Text, separator: Separator, options: &Options) -> Self {
        let Reading { dialect, mut records } = read_with(text, separator, options);
        // Footnotes must not sway the search for the title, nor the title that for footnotes. So
        // they are cut off before the top is found, and looked for again once it is known.
        records.truncate(before_footnotes(&records, 0, &dialect, options));
        let mut top = Top::find(&records, &dialect.separator, options);
        let end = before_footnotes(&records, top.rows().saturating_sub(1), &dialect, options);
        if end < records.len() {
            records.truncate(end);
            top = Top::find(&records, &dialect.separator, options);
        }
        Self { dialect, records, top, is_verbatim: false }
    }

    /// The records below the title: the header, if there is one, and the rows.
    pub fn table(&self) -> &[Record] {
        &self.records[self.top.title.rows..]
    }

    /// Whether each row starts with a name for which the header has no column, as R writes them:
    /// `"1","kale",4` below `"crop","rows"`.
    pub fn has_row_names(&self) -> bool {
        let [names, rows @ ..] = self.table() else { return false };
        let are_names_quoted = names.is_all_quoted();
        // Without quotes, the extra field may come from a value that has the delimiter in it. That
        // is ruled out only for tabs and spaces.
        let is_split_by_blanks =
            matches!(self.dialect.separator, Separator::Byte(b'\t') | Separator::Spaces);
        let may_be_unquoted =
            is_split_by_blanks && names.width() > 1 && !names.has_values() && rows.len() > 1;
        let is_named = |row: &Record| {
            let are_figures = (1..row.width()).all(|at| row.kind(at) != Kind::Word);
            let has_quoted_name = are_names_quoted && row.is_quoted(0);
            let has_bare_name = may_be_unquoted && row.kind(0) == Kind::Word && are_figures;
            row.width() == names.width() + 1 && (has_quoted_name || has_bare_name)
        };
        rows.iter().all(is_named) && rows.iter().any(|row| row.extent() > names.width())
    }
}

/// How many `records` come before any footnotes, in a table whose header ends with the record at
/// index `header`.
fn before_footnotes(
    records: &[Record],
    header: usize,
    dialect: &Dialect,
    options: &Options,
) -> usize {
    let starts_notes = |&start: &usize| {
        let width = records[start - 1].width();
        let is_set_apart = records[start].follows_a_gap || records[start].closes_a_table;
        if width == 1 || !is_set_apart {
            return false;
        }
        let rows = &records[start.saturating_sub(RECORDS_READ).max(header + 1)..start];
        let shape = Shape::new(dialect.clone(), options.leniency, width, rows);
        shape.count_notes(records[start..].iter().cloned()).is_some()
    };
    (header + 2..records.len()).find(starts_notes).unwrap_or(records.len())
}

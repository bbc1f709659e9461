//! Which of the leading records are the title, and which the header.

use super::header::{Role, is_a_row_of_groups, is_header, role};
use super::title::Title;
use crate::io::csv::dialect::Separator;
use crate::io::csv::options::Options;
use crate::io::csv::rows::Record;

/// The most rows of a header that are detected. The user may ask for more.
const MOST_HEADER_ROWS: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Top {
    pub title: Title,
    pub header_rows: usize,
    /// How many of those are joined into the names. The rest are annotations or a rule.
    pub name_rows: usize,
    /// Whether the record after the header could as well be a part of it.
    pub is_unclear: bool,
}

impl Top {
    /// A header of one row, or none, and no title.
    pub fn bare(has_header: bool) -> Self {
        Self { header_rows: has_header.into(), name_rows: has_header.into(), ..Self::default() }
    }

    pub fn find(records: &[Record], separator: &Separator, options: &Options) -> Self {
        if records.is_empty() || *separator == Separator::WebLog {
            return Self::default();
        }
        let may_have_a_title = options.skip.is_none() && options.header != Some(false);
        let title = if may_have_a_title { Title::find(records) } else { Title::default() };
        match options.header_rows.or(options.header.map(usize::from)) {
            Some(given) => Self::with_given_header(records, title, given),
            None => Self::with_detected_header(records, title),
        }
    }

    fn with_given_header(records: &[Record], mut title: Title, given_rows: usize) -> Self {
        // The upper rows of a header are often as empty as a title, and were taken for one.
        let is_upper = |&row: &usize| records[row].extent() > 1 && !records[row + 1].follows_a_gap;
        let last_of_title = (0..title.rows).rev().take(given_rows.saturating_sub(1));
        title.rows -= last_of_title.take_while(is_upper).count();
        let header_rows = given_rows.min(records.len() - title.rows);
        Self { title, header_rows, name_rows: header_rows, is_unclear: false }
    }

    fn with_detected_header(records: &[Record], title: Title) -> Self {
        let names = &records[title.rows];
        let below = &records[title.rows + 1..];
        let has_rule = below
            .first()
            .is_some_and(|row| row.is_rule && (row.width() > 1 || row.cell(0).len() > 3));
        // `--,----` makes a header of whatever is above it, but `-,-` may be missing values.
        let is_underlined = has_rule && !names.is_rule && below[0].first_filled().len() > 1;
        let verdict = is_header(names, &below[usize::from(has_rule)..]);
        if verdict != Some(true) && !is_underlined {
            return Self { title, is_unclear: verdict.is_none(), ..Self::default() };
        }
        let mut top = Self { title, ..Self::bare(true) };
        for (between, lower) in below.iter().enumerate().take(MOST_HEADER_ROWS - 1) {
            let is_rule =
                if between == 0 { has_rule } else { lower.is_rule && lower.first_filled() != b"-" };
            let role = match is_rule {
                true => Role::Annotation,
                false => role(names, between, lower, &below[between + 1..]),
            };
            if matches!(role, Role::Data | Role::Unclear) {
                top.is_unclear = role == Role::Unclear;
                break;
            }
            // The rows of names come before all others.
            if role == Role::Names && top.name_rows == top.header_rows {
                top.name_rows += 1;
            }
            top.header_rows += 1;
        }
        let upper = records[..title.rows].last();
        if !title.is_by_shape && upper.is_some_and(|upper| is_a_row_of_groups(upper, names)) {
            top.title.rows -= 1;
            top.name_rows += 1;
            top.header_rows += 1;
        }
        top
    }

    /// How many records come before the first row of data.
    pub fn rows(self) -> usize {
        self.title.rows + self.header_rows
    }
}

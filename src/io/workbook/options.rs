//! The options of `read_xlsx`: its own, and those that it passes on to the CSV reader.

use std::ops::RangeInclusive;

use crate::Result;
use crate::io::csv;
use crate::plan::{Setting, SettingValue};

/// What `xlsx_sheets` is called with. No user can type it.
pub(super) const LISTS: &str = "\0list";

const NAMES: &[&str] = &[
    "all_varchar",
    "columns",
    "dateformat",
    "decimal_separator",
    "filename",
    "header",
    "header_rows",
    "hive_partitioning",
    "ignore_errors",
    "names",
    "normalize_names",
    "null_padding",
    "nullstr",
    "range",
    "sheet",
    "skip",
    "skip_empty_rows",
    "skip_footnotes",
    "skip_last",
    "skip_totals",
    "timestampformat",
    "trim_spaces",
    "types",
    "union_by_name",
];

pub(super) struct Options {
    pub lists_sheets: bool,
    pub sheet: Option<String>,
    /// They count from 0.
    pub rows: RangeInclusive<u32>,
    pub columns: RangeInclusive<u32>,
    /// Whether the table is said to start with a row of values.
    pub has_no_header: bool,
    pub is_all_text: bool,
    for_csv: Vec<Setting>,
}

/// A corner of a range, such as `B3`, `B` or `3`.
struct Corner {
    column: Option<u32>,
    row: Option<u32>,
}

impl Corner {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().replace('$', "").to_ascii_uppercase();
        let digits = text.trim_start_matches(|c: char| c.is_ascii_uppercase());
        let letters = &text.as_bytes()[..text.len() - digits.len()];
        let row = match digits {
            "" => None,
            _ => Some(digits.parse::<u32>().ok()?.checked_sub(1)?),
        };
        let number = letters.iter().take(3).fold(0, |sum, it| sum * 26 + u32::from(it - b'A' + 1));
        (letters.len() <= 3 && !text.is_empty())
            .then(|| Self { column: number.checked_sub(1), row })
    }
}

/// `B3` for row 2 and column 1.
pub(super) fn cell_name(row: u32, column: u32) -> String {
    let mut letters = String::new();
    let mut rest = u64::from(column) + 1;
    while rest > 0 {
        letters.insert(0, char::from(b'A' + ((rest - 1) % 26) as u8));
        rest = (rest - 1) / 26;
    }
    format!("{letters}{}", u64::from(row) + 1)
}

fn setting(name: &str, value: SettingValue) -> Setting {
    Setting { name: name.to_owned(), value, span: None }
}

impl Options {
    pub fn new(given: &[Setting]) -> Result<Self> {
        let text = |name, text: &str| setting(name, SettingValue::Text(text.to_owned()));
        let dialect = [
            text("delim", ","),
            text("quote", "\""),
            text("comment", ""),
            setting("backslash_escapes", SettingValue::Boolean(false)),
        ];
        let mut options = Self {
            lists_sheets: false,
            sheet: None,
            rows: 0..=u32::MAX,
            columns: 0..=u32::MAX,
            has_no_header: false,
            is_all_text: false,
            for_csv: dialect.into(),
        };
        for option in given {
            match option.name.as_str() {
                LISTS => options.lists_sheets = true,
                _ if options.lists_sheets => return Err(option.unknown("xlsx_sheets", &[])),
                "sheet" => options.sheet = Some(option.text()?.to_owned()),
                "range" => options.set_range(option)?,
                name if NAMES.contains(&name) => {
                    options.has_no_header |= name == "header" && !option.boolean()?;
                    options.is_all_text |= name == "all_varchar" && option.boolean()?;
                    options.for_csv.push(option.clone());
                }
                _ => return Err(option.unknown("read_xlsx", NAMES)),
            }
        }
        Ok(options)
    }

    /// The `header_rows` that the sheet shows count unless the user has said where its header is.
    pub fn for_csv(&self, header_rows: Option<usize>, is_verbatim: bool) -> Vec<Setting> {
        let is_of_header = |it: &Setting| {
            matches!(&*it.name, "columns" | "header" | "header_rows" | "names" | "skip")
        };
        let header_rows = header_rows.filter(|_| !self.for_csv.iter().any(is_of_header));
        let shown =
            header_rows.map(|rows| setting("header_rows", SettingValue::Integer(rows as i64)));
        let starts_at_the_header = *self.rows.start() == 0;
        let mark = (is_verbatim && starts_at_the_header)
            .then(|| setting(csv::VERBATIM, SettingValue::Boolean(true)));
        self.for_csv.iter().cloned().chain(shown).chain(mark).collect()
    }

    fn set_range(&mut self, option: &Setting) -> Result<()> {
        let malformed = || option.must_be("two corners, as in 'A2:D10', 'A2:D' or 'B:F'");
        let (first, last) = option.text()?.split_once(':').ok_or_else(malformed)?;
        let (first, last) = Corner::parse(first).zip(Corner::parse(last)).ok_or_else(malformed)?;
        self.rows = first.row.unwrap_or(0)..=last.row.unwrap_or(u32::MAX);
        self.columns = first.column.unwrap_or(0)..=last.column.unwrap_or(u32::MAX);
        if self.rows.is_empty() || self.columns.is_empty() { Err(malformed()) } else { Ok(()) }
    }
}

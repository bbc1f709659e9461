//! The options of `read_csv`, under DuckDB's names.

use super::dialect::{Dialect, NO_QUOTE, Separator};
use super::infer::{Restrictions, Spellings};
use super::rejects::RejectTables;
use super::rows::Leniency;
use crate::data::Field;
use crate::io::cutter::{LONGEST_POSSIBLE_RECORD, RECORD_BYTES};
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

const NAMES: &[&str] = &[
    "all_varchar",
    "allow_quoted_nulls",
    "auto_type_candidates",
    "backslash_escapes",
    "columns",
    "comment",
    "dateformat",
    "decimal_separator",
    "delim",
    "encoding",
    "escape",
    "filename",
    "force_not_null",
    "header",
    "header_rows",
    "hive_partitioning",
    "ignore_errors",
    "layout",
    "max_line_size",
    "names",
    "normalize_names",
    "null_padding",
    "nullstr",
    "quote",
    "rejects_limit",
    "rejects_line_size_limit",
    "rejects_scan",
    "rejects_table",
    "sep",
    "skip",
    "skip_empty_rows",
    "skip_footnotes",
    "skip_last",
    "skip_totals",
    "store_rejects",
    "thousands",
    "timestampformat",
    "trim_spaces",
    "types",
    "union_by_name",
    "widths",
];

const LINE_ENDS: [&str; 6] = [r"\n", r"\r\n", r"\r", "\n", "\r\n", "\r"];

const MOST_HEADER_ROWS: usize = 20;

/// So many lines may have to be held in memory.
const MOST_LAST_LINES: usize = 10_000;

/// The option that stands for the mark of [`verbatim`](super::verbatim). No user can type it.
pub(in crate::io) const VERBATIM: &str = "\0verbatim";

/// What the user settled. Whatever is `None` is worked out from the text.
#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub separator: Option<Separator>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub trims_spaces: Option<bool>,
    pub has_backslash_escapes: Option<bool>,
    pub allows_quoted_nulls: Option<bool>,
    pub skips_totals: Option<bool>,
    pub leniency: Leniency,
    /// Whether `leniency` has the user's word on empty rows, or only the default.
    pub settles_empty_rows: bool,
    pub header: Option<bool>,
    /// How many rows are joined into the names.
    pub header_rows: Option<usize>,
    /// Lines to pass over before the header or the first record.
    pub skip: Option<usize>,
    /// Lines to leave out at the end. Blank ones do not count.
    pub skip_last: usize,
    /// New names for the first columns.
    pub names: Vec<String>,
    /// By name, or by position where a name is empty.
    pub types: Vec<Field>,
    /// Whether `names` must cover every column.
    pub names_all: bool,
    /// Whether `types` may name columns that only the other files of a set have.
    pub is_in_a_set: bool,
    pub is_verbatim: bool,
    pub normalizes_names: bool,
    pub all_varchar: bool,
    pub null_texts: Vec<String>,
    pub spellings: Spellings,
    pub restrictions: Restrictions,
    /// Set if the bad rows are stored.
    pub rejects_table: Option<String>,
    pub max_record_bytes: usize,
}

impl Options {
    pub fn new(given: &[Setting]) -> Result<Self> {
        let mut options = Self { max_record_bytes: RECORD_BYTES, ..Self::default() };
        Setting::refuse_rivals(given)?;
        let mut detects = true;
        for option in given {
            if options.spellings.take(option)? || options.restrictions.take(option)? {
                continue;
            }
            match (option.name.as_str(), &option.value) {
                ("delim" | "sep" | "delimiter" | "separator", _) => {
                    options.separator = Some(delimiter(option)?)
                }
                ("layout", _) => options.separator = Some(layout(option)?),
                ("widths", _) => options.separator = Some(widths(option)?),
                ("backslash_escapes", _) => options.has_backslash_escapes = Some(option.boolean()?),
                ("allow_quoted_nulls", _) => options.allows_quoted_nulls = Some(option.boolean()?),
                ("skip_totals", _) => options.skips_totals = Some(option.boolean()?),
                ("quote", _) => {
                    options.quote = Some(optional_character(option)?.unwrap_or(NO_QUOTE))
                }
                ("escape", _) => options.escape = optional_character(option)?,
                ("comment", _) => options.comment = optional_character(option)?,
                ("trim_spaces", _) => options.trims_spaces = Some(option.boolean()?),
                ("null_padding", _) => options.leniency.pads_short_rows = Some(option.boolean()?),
                ("skip_empty_rows", _) => {
                    options.leniency.skips_empty_rows = option.boolean()?;
                    options.settles_empty_rows = true;
                }
                ("skip_footnotes", _) => options.leniency.skips_footnotes = option.boolean()?,
                ("ignore_errors", _) => options.leniency.skips_bad_rows = option.boolean()?,
                ("header", _) => options.header = Some(option.boolean()?),
                ("header_rows", _) => {
                    options.header_rows = Some(option.count(1..=MOST_HEADER_ROWS)?)
                }
                ("skip_last", _) => options.skip_last = option.count(0..=MOST_LAST_LINES)?,
                ("skip", _) => options.skip = Some(option.count(0..=usize::MAX)?),
                (VERBATIM, _) => options.is_verbatim = true,
                ("all_varchar", _) => options.all_varchar = option.boolean()?,
                ("normalize_names", _) => options.normalizes_names = option.boolean()?,
                // Types always hold for the whole file.
                ("sample_size", SettingValue::Integer(-1 | 1..)) => {}
                ("auto_detect", _) => detects = option.boolean()?,
                // Any line end is read, and a broken row is an error either way.
                ("new_line", _) => option.choice(&LINE_ENDS.map(|end| (end, ())))?,
                ("strict_mode", _) => _ = option.boolean()?,
                (name, _) if RejectTables::OPTIONS.contains(&name) => {}
                ("max_line_size" | "maximum_line_size", _) => {
                    options.max_record_bytes = option.count(1..=LONGEST_POSSIBLE_RECORD)?
                }
                ("nullstr" | "null", _) => {
                    options.null_texts =
                        option.texts()?.into_iter().filter(|text| !text.is_empty()).collect()
                }
                ("names" | "column_names", _) => options.names = option.texts()?,
                ("columns", SettingValue::Types(fields)) => {
                    options.names = fields.iter().map(|field| field.name.clone()).collect();
                    options.names_all = true;
                    options.types.clone_from(fields);
                }
                (_, SettingValue::Types(fields)) => options.types.extend_from_slice(fields),
                _ => return Err(option.unknown("read_csv", NAMES)),
            }
        }
        options.all_varchar |= options.restrictions.allows_only_text();
        if let Some(tables) = RejectTables::of(given)? {
            options.rejects_table = Some(tables.errors);
            options.leniency.skips_bad_rows = true;
            // Whoever asks for the faulty rows wants the short ones among them.
            options.leniency.pads_short_rows.get_or_insert(false);
        }
        if !detects {
            options.separator.get_or_insert(Separator::Byte(b','));
            options.header.get_or_insert(options.header_rows.is_some());
            options.skip.get_or_insert(0);
        }
        if options.header == Some(false) && options.header_rows.is_some() {
            return Err(Error::value("`header_rows` contradicts `header => false`"));
        }
        let quote = Some(options.quote.unwrap_or(b'"'));
        let marks = [
            ("delimiter", options.separator.as_ref().and_then(Separator::byte)),
            ("quote", quote),
            ("comment", options.comment),
            ("escape", options.escape.filter(|&escape| Some(escape) != quote)),
        ];
        for (place, (name, mark)) in marks.iter().enumerate() {
            if let Some((other, _)) =
                marks[place + 1..].iter().find(|(_, other)| mark.is_some() && other == mark)
            {
                return Err(Error::value(format!("the {name} and the {other} must differ")));
            }
        }
        Ok(options)
    }

    /// The dialect with this `separator`, and with the usual choice wherever none was given.
    pub fn dialect(&self, separator: Separator) -> Dialect {
        let quote = self.quote.unwrap_or(b'"');
        let has_backslash_escapes = self.has_backslash_escapes.unwrap_or(false);
        let is_backslashed = has_backslash_escapes || separator == Separator::WebLog;
        Dialect {
            separator,
            quote,
            escape: self.escape.unwrap_or(if is_backslashed { b'\\' } else { quote }),
            comment: self.comment,
            trims_spaces: self.trims_spaces.unwrap_or(false),
            has_backslash_escapes,
            null_texts: self.null_texts.clone(),
            is_backslash_n_null: false,
            is_quoted_empty_null: false,
            max_record_bytes: self.max_record_bytes,
        }
    }
}

fn delimiter(option: &Setting) -> Result<Separator> {
    let text = option.text()?.replace("\\t", "\t");
    match text.as_bytes() {
        [_] => character(option).map(Separator::Byte),
        _ if text.contains(['\n', '\r', '"']) => {
            Err(option.must_be("free of line ends and quotes"))
        }
        _ => Ok(Separator::delimiter(&text)),
    }
}

fn layout(option: &Setting) -> Result<Separator> {
    let layouts = [Separator::Spaces, Separator::Bars, Separator::WebLog];
    let place = option.choice(&[("spaces", 0), ("bars", 1), ("web_log", 2)])?;
    Ok(layouts[place].clone())
}

fn widths(option: &Setting) -> Result<Separator> {
    let width = |value: &SettingValue| match value {
        SettingValue::Integer(width @ 1..=1_000_000) => Some(*width as usize),
        _ => None,
    };
    let widths = match &option.value {
        SettingValue::List(values) if !values.is_empty() => values.iter().map(width).collect(),
        _ => None,
    };
    let wanted = "a list of the columns' widths, such as [10, 4, 8]";
    Ok(Separator::Widths { widths: widths.ok_or_else(|| option.must_be(wanted))?, has_gaps: false })
}

/// `None` for the empty text.
fn optional_character(option: &Setting) -> Result<Option<u8>> {
    if option.text()?.is_empty() { Ok(None) } else { character(option).map(Some) }
}

fn character(option: &Setting) -> Result<u8> {
    match option.text()?.as_bytes() {
        b"\\t" => Ok(b'\t'),
        &[byte]
            if !matches!(byte, b'\n' | b'\r' | b'.' | b'-') && !byte.is_ascii_alphanumeric() =>
        {
            Ok(byte)
        }
        _ => {
            Err(option
                .must_be("one ASCII character that is no part of a word, a number or a line end"))
        }
    }
}

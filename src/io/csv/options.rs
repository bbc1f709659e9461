//! The options of `read_csv`, under DuckDB's names.

use encoding_rs::Encoding;

use super::dialect::Leniency;
use super::encoding;
use super::reading::Spellings;
use crate::data::Field;
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

/// Stands for "no quote character": it is never part of UTF-8 text, but is `ÿ` in Windows-1252.
pub(super) const NO_QUOTE: u8 = 0xff;

const NAMES: &[&str] = &[
    "all_varchar",
    "columns",
    "comment",
    "dateformat",
    "decimal_separator",
    "delim",
    "encoding",
    "escape",
    "filename",
    "header",
    "header_rows",
    "hive_partitioning",
    "ignore_errors",
    "max_line_size",
    "names",
    "normalize_names",
    "null_padding",
    "nullstr",
    "quote",
    "sep",
    "skip",
    "skip_empty_rows",
    "skip_footnotes",
    "skip_last",
    "thousands",
    "timestampformat",
    "trim_spaces",
    "types",
    "union_by_name",
];

/// Offsets within a chunk have 32 bits, and a chunk may hold twice its longest record.
const LONGEST_POSSIBLE_RECORD: usize = 1 << 30;

const MOST_HEADER_ROWS: usize = 20;

/// So many lines may have to be held in memory.
const MOST_LAST_LINES: usize = 10_000;

/// What the user settled. Whatever is `None` is worked out from the text.
#[derive(Clone, Debug)]
pub(super) struct Options {
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub trims_spaces: Option<bool>,
    pub encoding: Option<&'static Encoding>,
    pub leniency: Leniency,
    /// Whether `leniency` has the user's word on empty rows, or only the default.
    pub settles_empty_rows: bool,
    pub header: Option<bool>,
    /// How many rows are joined into the names. It overrules `header`.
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
    pub normalizes_names: bool,
    pub all_varchar: bool,
    pub null_texts: Vec<String>,
    pub spellings: Spellings,
    pub max_record_bytes: usize,
}

impl Options {
    pub fn new(given: &[Setting]) -> Result<Self> {
        let mut options = Self {
            delimiter: None,
            quote: None,
            escape: None,
            comment: None,
            trims_spaces: None,
            encoding: None,
            leniency: Leniency::default(),
            settles_empty_rows: false,
            header: None,
            header_rows: None,
            skip: None,
            skip_last: 0,
            names: Vec::new(),
            types: Vec::new(),
            names_all: false,
            normalizes_names: false,
            all_varchar: false,
            null_texts: Vec::new(),
            spellings: Spellings::default(),
            max_record_bytes: 64 << 20,
        };
        for option in given {
            if options.spellings.take(option)? {
                continue;
            }
            match (option.name.as_str(), &option.value) {
                ("delim" | "sep" | "delimiter", _) => options.delimiter = Some(character(option)?),
                ("quote", _) => {
                    options.quote = Some(optional_character(option)?.unwrap_or(NO_QUOTE))
                }
                ("escape", _) => options.escape = optional_character(option)?,
                ("comment", _) => options.comment = optional_character(option)?,
                ("encoding", _) => options.encoding = Some(encoding_named(option)?),
                ("trim_spaces", _) => options.trims_spaces = Some(option.boolean()?),
                ("null_padding", _) => options.leniency.pads_short_rows = option.boolean()?,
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
                ("all_varchar", _) => options.all_varchar = option.boolean()?,
                ("normalize_names", _) => options.normalizes_names = option.boolean()?,
                // Types always hold for the whole file.
                ("sample_size", SettingValue::Integer(-1 | 1..)) => {}
                ("auto_detect", _) if option.boolean()? => {}
                ("max_line_size", _) => {
                    options.max_record_bytes = option.count(1..=LONGEST_POSSIBLE_RECORD)?
                }
                ("nullstr", _) => {
                    options.null_texts =
                        option.texts()?.into_iter().filter(|text| !text.is_empty()).collect()
                }
                ("names" | "column_names", _) => options.names = option.texts()?,
                ("columns", SettingValue::Types(fields)) => {
                    (options.names, options.names_all) =
                        (fields.iter().map(|field| field.name.clone()).collect(), true);
                    options.types.clone_from(fields);
                }
                (_, SettingValue::Types(fields)) => options.types.clone_from(fields),
                _ => return Err(option.unknown("read_csv", NAMES)),
            }
        }
        let quote = Some(options.quote.unwrap_or(b'"'));
        let marks = [
            ("delimiter", options.delimiter),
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
}

/// `None` for the empty text.
fn optional_character(option: &Setting) -> Result<Option<u8>> {
    if option.text()?.is_empty() { Ok(None) } else { character(option).map(Some) }
}

pub(in crate::io) fn encoding_named(option: &Setting) -> Result<&'static Encoding> {
    let wanted = "the name of an encoding, such as 'utf-8', 'utf-16' or 'windows-1252'";
    encoding::named(option.text()?).ok_or_else(|| option.must_be(wanted))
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

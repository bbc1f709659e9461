//! The options of `read_csv`, under DuckDB's names.

use super::reading::Spellings;
use crate::data::Field;
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

/// Stands for "no quote character": it is never part of UTF-8 text.
pub(super) const NO_QUOTE: u8 = 0xff;

const NAMES: &[&str] = &[
    "all_varchar",
    "columns",
    "dateformat",
    "decimal_separator",
    "delim",
    "filename",
    "hive_partitioning",
    "header",
    "max_line_size",
    "names",
    "nullstr",
    "quote",
    "sep",
    "skip",
    "thousands",
    "timestampformat",
    "types",
    "union_by_name",
];

/// Offsets within a chunk have 32 bits, and a chunk may hold twice its longest record.
const LONGEST_POSSIBLE_RECORD: usize = 1 << 30;

/// What the user settled. Whatever is `None` is worked out from the text.
#[derive(Clone, Debug)]
pub(super) struct Options {
    pub delimiter: Option<u8>,
    pub quote: u8,
    pub header: Option<bool>,
    /// Lines to pass over before the header or the first record.
    pub skip: usize,
    /// New names for the first columns.
    pub names: Vec<String>,
    /// By name, or by position where a name is empty.
    pub types: Vec<Field>,
    /// Whether `names` must cover every column.
    pub names_all: bool,
    pub all_varchar: bool,
    pub null_texts: Vec<String>,
    pub spellings: Spellings,
    pub max_record_bytes: usize,
}

impl Options {
    pub fn new(given: &[Setting]) -> Result<Self> {
        let mut options = Self {
            delimiter: None,
            quote: b'"',
            header: None,
            skip: 0,
            names: Vec::new(),
            types: Vec::new(),
            names_all: false,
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
                ("quote", SettingValue::Text(text)) if text.is_empty() => options.quote = NO_QUOTE,
                ("quote", _) => options.quote = character(option)?,
                ("header", _) => options.header = Some(option.boolean()?),
                ("skip", _) => options.skip = option.count(0..=usize::MAX)?,
                ("all_varchar", _) => options.all_varchar = option.boolean()?,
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
        if options.delimiter == Some(options.quote) {
            return Err(Error::value("the delimiter and the quote must differ"));
        }
        Ok(options)
    }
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

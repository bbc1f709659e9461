//! How a file is read, in the words of DuckDB's `sniff_csv` and `reject_scans`.

use std::any::Any;
use std::sync::Arc;

use arrow::buffer::OffsetBuffer;

use super::dialect::{NO_QUOTE, Separator};
use super::source::CsvSource;
use crate::data::{Field, Type, array_of, list_array, sql_string, struct_array};
use crate::io::format::{FileFormat, Open, ReadFunction};
use crate::io::listed::Listing;
use crate::io::{FileSource, ReadContext, read, set};
use crate::plan::{Setting, SettingValue};
use crate::storage::anchored::as_written;
use crate::storage::{Input, is_several};
use crate::{Error, Result};

pub(in crate::io) static SNIFF_FORMAT: FileFormat = FileFormat {
    functions: &[ReadFunction {
        form: "sniff_csv(path, option => value, ...)",
        aliases: &[],
        doc: "The dialect and the columns of a CSV file as one row, with a query that states them.",
        implied: None,
    }],
    ..FileFormat::text("CSV dialects", "CSV dialects", Open::AllFiles(sniff_csv))
};

/// The options that `columns` takes the place of.
const COLUMN_OPTIONS: &[&str] = &["column_names", "column_types", "dtypes", "names", "types"];

pub(super) struct Description {
    pub path: String,
    pub delimiter: String,
    pub quote: String,
    pub escape: String,
    pub comment: String,
    pub line_end: &'static str,
    pub skipped_lines: usize,
    pub has_header: bool,
    /// As the option `columns` has them.
    pub columns: String,
    /// Only a format that was given: other dates are read without one.
    pub date_format: Option<String>,
    pub timestamp_format: Option<String>,
    /// The options that were given, if any were.
    pub arguments: Option<String>,
}

/// The character, unless it stands for none.
fn mark(byte: Option<u8>) -> Option<String> {
    byte.filter(|byte| *byte != NO_QUOTE).map(|byte| char::from(byte).to_string())
}

fn as_arguments(options: &[Setting]) -> String {
    let written = |option: &Setting| format!("{}={}", option.name, option.value.as_sql());
    Vec::from_iter(options.iter().map(written)).join(", ")
}

impl Description {
    /// `given` are the options that `csv` was opened with.
    pub fn of(csv: &CsvSource, given: &[Setting]) -> Self {
        let input = csv.input();
        let layout = &input.layout;
        let dialect = &layout.shape.dialect;
        let shown = |byte: Option<u8>| mark(byte).unwrap_or_else(|| "(empty)".to_owned());
        let given_text = |name: &str| {
            let option = given.iter().find(|option| Setting::are_rivals(name, &option.name))?;
            option.text().ok().map(str::to_owned)
        };
        let (_, delimiter) = dialect.separator.as_option();
        Self {
            path: as_written(&input.input.path).to_string(),
            delimiter,
            quote: shown(Some(dialect.quote)),
            escape: shown(Some(dialect.escape)),
            comment: shown(dialect.comment),
            line_end: layout.line_end,
            skipped_lines: layout.skipped_lines,
            has_header: !layout.shape.header.is_empty(),
            columns: SettingValue::Types(csv.schema.fields.clone()).as_sql(),
            date_format: given_text("dateformat"),
            timestamp_format: given_text("timestampformat"),
            arguments: (!given.is_empty()).then(|| as_arguments(given)),
        }
    }
}

/// The `given` options, and those that state what was detected of `csv`.
fn stated_options(csv: &CsvSource, given: &[Setting]) -> Vec<Setting> {
    let layout = &csv.input().layout;
    let dialect = &layout.shape.dialect;
    let count = |count: usize| SettingValue::Integer(count as i64);
    let separator = match &dialect.separator {
        Separator::None => ("delim", SettingValue::Text(String::new())),
        Separator::Widths { widths, .. } => {
            ("widths", SettingValue::List(widths.iter().copied().map(count).collect()))
        }
        other => {
            let (name, text) = other.as_option();
            (name, SettingValue::Text(text))
        }
    };
    let header = match layout.shape.header.len() {
        rows @ 2.. => ("header_rows", count(rows)),
        rows => ("header", SettingValue::Boolean(rows == 1)),
    };
    let detected = [
        separator,
        ("quote", SettingValue::Text(mark(Some(dialect.quote)).unwrap_or_default())),
        ("escape", SettingValue::Text(mark(Some(dialect.escape)).unwrap_or_default())),
        ("backslash_escapes", SettingValue::Boolean(dialect.has_backslash_escapes)),
        ("skip", count(layout.skipped_lines)),
        header,
        ("columns", SettingValue::Types(csv.schema.fields.clone())),
    ];
    let is_given = |name: &str| given.iter().any(|option| Setting::are_rivals(name, &option.name));
    // DuckDB has no `backslash_escapes`, so it is left out where it can be.
    let is_needed = |name: &str| name != "backslash_escapes" || dialect.has_backslash_escapes;
    let detected = detected.into_iter().filter(|(name, _)| !is_given(name) && is_needed(name));
    let stated = detected.map(|(name, value)| Setting { name: name.to_owned(), value, span: None });
    let kept = given.iter().filter(|option| !COLUMN_OPTIONS.contains(&option.name.as_str()));
    stated.chain(kept.cloned()).collect()
}

fn sniff_csv(
    paths: &[String],
    given: &[Setting],
    context: ReadContext,
    input: &dyn Fn(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    let path = match paths {
        [path] if !is_several(context.storage, path) => path,
        _ => return Err(Error::value("sniff_csv takes one file")),
    };
    // A given option is always kept to, which is all that `force_match` asks for.
    let given = Vec::from_iter(given.iter().filter(|it| it.name != "force_match").cloned());
    let (_, options) = set::Options::split(&given)?;
    let source = read(input(path)?, Some(&super::FORMAT), &options, context)?;
    let source = source.with_true_types(context.run)?;
    let csv = (&*source as &dyn Any).downcast_ref::<CsvSource>();
    let csv = csv.ok_or_else(|| Error::internal("read_csv has opened another format"))?;

    let description = [Description::of(csv, &given)];
    let arguments = as_arguments(&stated_options(csv, &given));
    let fields = &csv.schema.fields;
    let names = array_of(fields.iter().map(|field| Some(field.name.as_str())));
    let types = array_of(fields.iter().map(|field| Some(field.ty.to_string())));
    let entries = struct_array(vec![names, types], None);
    let columns = list_array(OffsetBuffer::from_lengths([fields.len()]), entries, None);
    let entry = Type::Struct(["name", "type"].map(|name| Field::new(name, Type::Varchar)).into());
    Ok(Listing::of(&description)
        .text("Delimiter", |it| Some(it.delimiter.clone()))
        .text("Quote", |it| Some(it.quote.clone()))
        .text("Escape", |it| Some(it.escape.clone()))
        .text("NewLineDelimiter", |it| Some(it.line_end.to_owned()))
        .text("Comment", |it| Some(it.comment.clone()))
        .unsigned("SkipRows", |it| Some(it.skipped_lines as u64))
        .column("HasHeader", Type::Boolean, |it| Some(it.has_header))
        .array("Columns", Type::list(entry), columns)
        .text("DateFormat", |it| it.date_format.clone())
        .text("TimestampFormat", |it| it.timestamp_format.clone())
        .text("UserArguments", |it| it.arguments.clone())
        .text("Prompt", |it| Some(format!("FROM read_csv({}, {arguments});", sql_string(&it.path))))
        .finish())
}

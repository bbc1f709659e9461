//! Works out from the head of a text how it is laid out.
//!
//! `separator` tries each likely separator on the `leading` records, and `aligned` tries spaces.
//! Each try is a `candidate`: the records in the `quoting` that suits them, and their `top`, which
//! is any `title` and `header`. The rows of the best candidate give the table its shape, against
//! which every later record is checked.

mod aligned;
mod candidate;
mod header;
mod leading;
mod quoting;
mod separator;
mod title;
mod top;

use std::sync::Arc;

use self::candidate::Candidate;
pub(super) use self::separator::DELIMITERS;
use self::separator::best_candidate;
use super::dialect::{NO_QUOTE, Separator};
use super::options::Options;
use super::rows::{Record, Shape};
use super::scan::{Fault, Text, Tokenizer, WEB_LOG_COLUMNS, count_lines};
use crate::data::MAX_COLUMNS;

pub(super) struct Layout {
    pub shape: Arc<Shape>,
    /// The name of each column, if there is a header.
    pub names: Option<Vec<String>>,
    /// A line for each thing that was passed over.
    pub notes: Vec<String>,
    /// The lines above the table.
    pub skipped_lines: usize,
    /// Where the first row of data starts.
    pub data_start: usize,
    pub lines_before_data: usize,
    /// That of the first line, with backslashes. Any line end is read.
    pub line_end: &'static str,
}

/// `None` if `head` is too short to tell, and the input has more. `extension` is the file's.
pub(super) fn sniff(
    head: &Text,
    options: &Options,
    extension: &str,
) -> Result<Option<Layout>, Fault> {
    refuse_what_is_not_text(head.bytes())?;
    let skip = options.skip.unwrap_or(0);
    let Some(text) = past_lines(head, skip) else { return Ok(None) };
    let Preamble { rest: text, has_fence, separator } = Preamble::of(text, options);
    let best = best_candidate(&text, options.separator.clone().or(separator), options, extension);
    let top = best.top;
    if best.records.len() <= options.header_rows.unwrap_or(1) && !head.is_last {
        return Ok(None);
    }
    let Some(first) = best.records.get(top.title.rows) else {
        let cause = if skip > 0 { "`skip` leaves no rows" } else { "the file is empty" };
        return Err(Fault::new(text.range.start, cause));
    };
    let (title, table) = best.records.split_at(top.title.rows);
    let (header, rows) = table.split_at(top.header_rows);
    let keeps_leading_blanks =
        options.header == Some(false) || title.is_empty() && !options.leniency.skips_empty_rows;
    let table_start = if keeps_leading_blanks { text.range.start } else { first.start };
    let data_start = header.last().map_or(table_start, |last| last.end);
    if let Err(error) = str::from_utf8(&head.buffer[text.range.start..data_start]) {
        return Err(Fault::not_utf8(text.range.start + error.valid_up_to()));
    }
    for record in header.iter().filter(|record| record.is_broken) {
        // Reading it again gives the fault.
        Tokenizer::new(&text.from(record.start), &best.dialect).read(&mut Vec::new())?;
    }
    refuse_unclear_header(&best)?;
    refuse_unclear_title(&best, options)?;

    let mut names = column_names(&best);
    let mut shape = shape_of(&best, names.as_deref(), options).below(title, header);
    if shape.width > MAX_COLUMNS {
        return Err(Fault::new(first.start, "a table can have at most 50,000 columns"));
    }
    if let Some(names) = &mut names {
        names.resize(shape.width, String::new());
    }
    decide_what_is_null(&mut shape, table, &text, data_start, options);

    let lines_before = |offset: usize| count_lines(&head.buffer[head.range.start..offset]);
    let skipped_lines = lines_before(first.start.min(data_start));
    let lines_before_data = lines_before(data_start);
    let mut notes = Vec::new();
    if !title.is_empty() || has_fence {
        let plural = if skipped_lines == 1 { "" } else { "s" };
        notes.push(format!(
            "skipped {skipped_lines} line{plural} of title above the table; skip => 0 keeps them"
        ));
    }
    if options.header_rows.is_none() && header.len() > 1 {
        notes.push(format!(
            "lines {} to {lines_before_data} are the header; header => true takes only one row",
            skipped_lines + 1
        ));
    }
    let has_dropped_quoting = options.quote.is_none() && shape.dialect.quote == NO_QUOTE;
    if has_dropped_quoting && rows.iter().any(|row| row.has_value_opened_by(b'"')) {
        notes.push(
            "quotes are read as data, since they enclose no field; quote => '\"' makes them quotes"
                .to_owned(),
        );
    }
    Ok(Some(Layout {
        shape: Arc::new(shape),
        names,
        notes,
        skipped_lines,
        data_start,
        lines_before_data,
        line_end: first_line_end(head.bytes()),
    }))
}

fn first_line_end(bytes: &[u8]) -> &'static str {
    let end = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
    match bytes[end..] {
        [b'\r', b'\n', ..] => r"\r\n",
        [b'\r', ..] => r"\r",
        _ => r"\n",
    }
}

fn column_names(best: &Candidate) -> Option<Vec<String>> {
    let names = header::names(&best.table()[..best.top.name_rows]);
    if best.has_row_names() {
        names.map(|names| [String::new()].into_iter().chain(names).collect())
    } else if best.dialect.separator == Separator::WebLog {
        Some(WEB_LOG_COLUMNS.map(|(name, _)| name.to_owned()).into())
    } else {
        names
    }
}

fn shape_of(best: &Candidate, names: Option<&[String]>, options: &Options) -> Shape {
    let table = best.table();
    let rows = &table[best.top.header_rows..];
    let is_majority =
        |width: &usize| rows.iter().filter(|row| row.width() == *width).count() * 2 > rows.len();
    let usual_width = rows.iter().map(Record::width).find(is_majority).unwrap_or(0);
    let least_width = names.map_or(usual_width.max(table[0].width()), <[String]>::len);
    // Fields past the header are columns only in a log, or if the user has names for them.
    let is_log = best.dialect.separator == Separator::WebLog;
    let wanted_width = if is_log { usual_width } else { usual_width.min(options.names.len()) };
    let width = wanted_width.max(least_width);
    let mut shape = Shape::new(best.dialect.clone(), options.leniency, width, rows);
    if let Some(names) = names {
        let last_named = names.iter().rposition(|name| !name.is_empty()).unwrap_or(0);
        shape.named_width = options.names.len().min(width).max(last_named + 1);
        // Rows that have values past the header are faults, not what is usual in the file.
        let is_usual = rows.iter().filter(|row| row.extent() > width).count() * 2 <= rows.len();
        shape.spare_fields = if is_usual { usual_width.saturating_sub(width) } else { 0 };
    }
    shape.is_verbatim = best.is_verbatim;
    shape.leniency.skips_footnotes &= !best.is_verbatim;
    shape
}

/// Decides whether `\N` and `""` are NULL, and whether a row of bare delimiters is a row of NULLs.
fn decide_what_is_null(
    shape: &mut Shape,
    table: &[Record],
    text: &Text,
    data_start: usize,
    options: &Options,
) {
    let data = text.from(data_start);
    shape.dialect.is_backslash_n_null =
        !shape.is_verbatim && quoting::is_backslash_n_null(&data, &shape.dialect, shape.width);
    let is_all_quoted = table.iter().all(Record::is_all_quoted);
    shape.dialect.is_quoted_empty_null =
        options.allows_quoted_nulls.unwrap_or(is_all_quoted && !shape.is_verbatim);
    if options.settles_empty_rows {
        return;
    }
    let is_bare_table = shape.title.is_empty() && shape.header.len() < 2 && shape.spare_fields == 0;
    if shape.is_verbatim || is_bare_table && has_rows_of_nulls(text, &data, shape) {
        shape.leniency.skips_empty_rows = false;
    }
}

/// Fails if a row could as well be a part of the header as data.
fn refuse_unclear_header(best: &Candidate) -> Result<(), Fault> {
    if !best.top.is_unclear {
        return Ok(());
    }
    let hint = match best.top.header_rows {
        0 => {
            "say which with read_csv(…, header => true) or read_csv(…, header => false)".to_owned()
        }
        rows => format!(
            "read_csv(…, header_rows => {}) joins it to the header, read_csv(…, header_rows => \
             {rows}) reads it as data, and read_csv(…, skip => {{above}}) makes it the header",
            rows + 1
        ),
    };
    let start = best.records[best.top.rows()].start;
    Err(Fault::new(start, "the row may have names or values").with_hint(&hint))
}

/// Fails if what was taken for the name of a single column could be the title of a wider table, as
/// `Staff` above `name,role`. Rows such as `Ng, Ada` and `2,5` are single values.
fn refuse_unclear_title(best: &Candidate, options: &Options) -> Result<(), Fault> {
    let is_guessed_one_column = options.separator.is_none()
        && best.dialect.separator == Separator::None
        && !best.is_verbatim;
    let rows = &best.records[1..];
    if !is_guessed_one_column || rows.len() < 2 || rows[0].has_values() {
        return Ok(());
    }
    let splits_evenly = |delimiter: &u8| {
        let count = |row: &Record| memchr::memchr_iter(*delimiter, row.cell(0)).count();
        let is_prose = |row: &Record| row.cell(0).windows(2).any(|pair| pair == [*delimiter, b' ']);
        let is_split =
            |row: &Record| !row.is_quoted(0) && !is_prose(row) && count(row) == count(&rows[0]);
        count(&rows[0]) > 0 && rows.iter().all(is_split)
    };
    if !DELIMITERS.iter().any(splits_evenly) {
        return Ok(());
    }
    let cause = "the rows have a delimiter from here on, but the line above has none";
    Err(Fault::new(rows[0].start, cause).with_hint(
        "read_csv(…, skip => {above}) takes that line for a title, and read_csv(…, delim => '') \
         for the name of one column",
    ))
}

/// Whether rows of bare delimiters are rows of NULLs, as a program writes them, and not the gaps of
/// a spreadsheet: they end in LF, no notes follow, and every column is empty in some other row too.
fn has_rows_of_nulls(text: &Text, data: &Text, shape: &Shape) -> bool {
    let Some(delimiter) = shape.dialect.separator.byte() else { return false };
    let empty_row = [b"\n", &*vec![delimiter; shape.width - 1], b"\n"].concat();
    if shape.width == 1 || memchr::memmem::find(text.bytes(), &empty_row).is_none() {
        return false;
    }
    let rows: Vec<Record> = Record::all(data, &shape.dialect).collect();
    let has_gaps = |index: usize| rows.iter().any(|row| row.cell(index).is_empty());
    rows.last().is_none_or(|last| (0..shape.width).all(has_gaps) && !shape.is_note(last))
}

impl Layout {
    /// What was decided, each under the name of the option that overrules it.
    pub fn decisions(&self) -> Vec<(&'static str, String)> {
        let Shape { dialect, leniency, .. } = &*self.shape;
        let shown = |byte: Option<u8>| match byte {
            None | Some(NO_QUOTE) => "none".to_owned(),
            Some(byte) => char::from(byte).to_string(),
        };
        vec![
            dialect.separator.as_option(),
            ("quote", shown(Some(dialect.quote))),
            ("escape", shown(Some(dialect.escape))),
            ("backslash_escapes", dialect.has_backslash_escapes.to_string()),
            ("comment", shown(dialect.comment)),
            ("trim_spaces", dialect.trims_spaces.to_string()),
            ("skip", self.skipped_lines.to_string()),
            ("header", (!self.shape.header.is_empty()).to_string()),
            ("header_rows", self.shape.header.len().to_string()),
            ("trailing delimiters", self.shape.spare_fields.to_string()),
            ("null_padding", (leniency.pads_short_rows != Some(false)).to_string()),
            ("skip_empty_rows", leniency.skips_empty_rows.to_string()),
            ("skip_footnotes", leniency.skips_footnotes.to_string()),
            ("ignore_errors", leniency.skips_bad_rows.to_string()),
        ]
    }
}

/// Bytes that are plainly not text must not be misread as one column.
fn refuse_what_is_not_text(head: &[u8]) -> Result<(), Fault> {
    let first_line = head[..head.len().min(1024)].split(|&byte| byte == b'\n').next();
    match head {
        // The magic numbers of gzip, zstd and zip.
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
            Err(Fault::new(0, "there is an archive inside the archive"))
        }
        _ if first_line.is_some_and(|line| line.contains(&0)) => {
            let order = if head[0] == 0 { "be" } else { "le" };
            let hint = format!("if it is UTF-16, use read_csv(…, encoding => 'utf-16{order}')");
            Err(Fault::new(0, "this is not a text file in UTF-8").with_hint(&hint))
        }
        _ => Ok(()),
    }
}

/// The text after its first `lines`, or `None` if more input is needed to get there.
fn past_lines(head: &Text, lines: usize) -> Option<Text> {
    let bytes = head.bytes();
    let mut start = 0;
    for _ in 0..lines {
        match memchr::memchr2(b'\n', b'\r', &bytes[start..]) {
            Some(found) => {
                start += found + if bytes[start + found..].starts_with(b"\r\n") { 2 } else { 1 }
            }
            None if head.is_last => break,
            None => return None,
        }
    }
    Some(head.from(head.range.start + start))
}

/// The lines at the start of a text that only say what follows.
struct Preamble {
    /// Whether a line opens a Markdown block.
    has_fence: bool,
    /// The delimiter named by a line such as `sep=;`, which spreadsheets write.
    separator: Option<Separator>,
    rest: Text,
}

impl Preamble {
    fn of(text: Text, options: &Options) -> Self {
        let mut preamble = Self { has_fence: false, separator: None, rest: text };
        if options.skip.is_none()
            && preamble.rest.lines().next().is_some_and(is_opening_fence)
            && let Some(rest) = past_lines(&preamble.rest, 1)
        {
            preamble.has_fence = true;
            preamble.rest = rest;
        }
        let named = preamble.rest.lines().next().and_then(delimiter_named_by);
        if let Some(delimiter) = named
            && let Some(rest) = past_lines(&preamble.rest, 1)
        {
            preamble.separator = Some(Separator::Byte(delimiter));
            preamble.rest = rest;
        }
        preamble
    }
}

fn is_opening_fence(line: &str) -> bool {
    let language = line.strip_prefix("```");
    language.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

fn delimiter_named_by(line: &str) -> Option<u8> {
    match *line.trim_matches('"').to_ascii_lowercase().as_bytes() {
        [b's', b'e', b'p', b'=', named] if !named.is_ascii_alphanumeric() => Some(named),
        _ => None,
    }
}

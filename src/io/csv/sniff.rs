//! Works out from the head of a text how it is laid out: its dialect, its header, its first row.

use super::candidate::Candidate;
use super::dialect::{Dialect, NO_DELIMITER};
use super::footnotes::{self, RowShape};
use super::header::may_start_with_names;
use super::options::{NO_QUOTE, Options};
use super::plain::Records;
use super::record::{Record, column, records_of};
use super::text::{Fault, Text, count_lines};
use super::title;
use crate::data::MAX_COLUMNS;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) struct Layout {
    pub dialect: Dialect,
    /// The names in the header, if there is one.
    pub header: Option<Vec<String>>,
    header_rows: usize,
    /// A line for each thing that was passed over or is in doubt.
    pub notes: Vec<String>,
    /// The lines above the table.
    skipped_lines: usize,
    /// Where the first row of data starts.
    pub data_start: usize,
    pub lines_before_data: usize,
}

/// `None` if `head` is too short to tell, and the input has more.
pub(super) fn sniff(head: &Text, options: &Options, is_tsv: bool) -> Result<Option<Layout>, Fault> {
    if let Some(cause) = foreign_format(head.bytes()) {
        return Err(Fault::new(0, cause));
    }
    let skip = options.skip.unwrap_or(0);
    let Some(text) = past_preamble(head, skip) else { return Ok(None) };
    let (text, has_fence) = past_opening_fence(text, options);
    let (text, named) = past_separator_line(text);
    let best = Candidate::best(&text, options.delimiter.or(named), options, is_tsv);
    let may_hide_a_table = best.may_hide_a_table();
    let Candidate { dialect, records, top, rule } = best;
    if records.len() <= options.header_rows.unwrap_or(1) && !head.is_last {
        return Ok(None);
    }
    let Some(first) = records.get(top.title_rows) else {
        let cause = if skip > 0 { "`skip` leaves no rows" } else { "the file is empty" };
        return Err(Fault::new(text.range.start, cause));
    };
    let (header_rows, rows) = top.split(&records);
    for record in header_rows.iter().filter(|record| record.is_broken) {
        Records::new(&text.from(record.start), dialect).read(&mut Vec::new())?;
    }
    let mut header = title::names(header_rows);
    let is_all_data =
        options.header == Some(false) || top.title_rows == 0 && !options.leniency.skips_empty_rows;
    let table_start = if is_all_data { text.range.start } else { first.start };
    let header_end = header_rows.last().map_or(table_start, |last| last.end);
    let rule = rule.filter(|rule| header.is_some() && rule.start >= header_end);
    let data_start = rule.as_ref().map_or(header_end, |rule| rule.end);
    let (width, spare_fields) = match &header {
        Some(names) => {
            width_under(names, rows, records_of(&text.from(data_start), dialect), options)
        }
        None => (commonest_width(rows).max(first.width()), 0),
    };
    if width > MAX_COLUMNS {
        return Err(Fault::new(first.start, "a table can have at most 50,000 columns"));
    }
    header.iter_mut().for_each(|names| names.resize(width, String::new()));
    let lines_before = |offset: usize| count_lines(&head.buffer[head.range.start..offset]);
    let (skipped_lines, lines_before_data) =
        (lines_before(first.start.min(data_start)), lines_before(data_start));
    let mut dialect = Dialect { width, spare_fields, row_shape: RowShape::of(rows), ..dialect };
    let is_bare_table = top.title_rows == 0 && top.header_rows < 2 && spare_fields == 0;
    if !options.settles_empty_rows && is_bare_table && has_rows_of_nulls(&text, data_start, dialect)
    {
        dialect.leniency.skips_empty_rows = false;
    }

    let (mut notes, first_line) = (Vec::new(), skipped_lines + 1);
    if top.title_rows > 0 || has_fence {
        let plural = if skipped_lines == 1 { "" } else { "s" };
        notes.push(format!(
            "skipped {skipped_lines} line{plural} of title above the table; skip => LINES sets \
             how many"
        ));
    }
    let is_header_detected = options.header.is_none() && options.header_rows.is_none();
    if is_header_detected && top.header_rows > 1 {
        let last_line = lines_before(header_end);
        notes.push(format!(
            "joined the header rows on lines {first_line} and {last_line} into one name a column; \
             header => true takes only one row"
        ));
    } else if top.is_doubtful {
        let (kind, other) = if header.is_some() { ("the header", false) } else { ("data", true) };
        notes.push(format!(
            "line {first_line} may be names or values, and is read as {kind}; header => {other} \
             reads it the other way"
        ));
    } else if is_header_detected && header.is_some() && may_start_with_names(rows, options) {
        let line = lines_before(rows[0].start) + 1;
        notes.push(format!(
            "line {line} has words above numbers or dates, and is read as data; header_rows => 2 \
             joins it to the header, and skip => {} makes it the header",
            line - 1
        ));
    }
    if rule.is_some() {
        notes.push(format!(
            "skipped the dashes under the header, on line {lines_before_data}; header => true \
             keeps them as a row"
        ));
    }
    if may_hide_a_table {
        notes.push(
            "read as one column, as its first line has no delimiter; if that is a title, use skip \
             => 1"
                .to_owned(),
        );
    }
    if options.quote.is_none() && dialect.quote == NO_QUOTE {
        notes.push(
            "quotes are read as data, since they enclose no field; quote => '\"' makes them quotes"
                .to_owned(),
        );
    }
    let header_rows = top.header_rows;
    Ok(Some(Layout {
        dialect,
        header,
        header_rows,
        notes,
        skipped_lines,
        data_start,
        lines_before_data,
    }))
}

/// Whether rows of bare delimiters are rows of NULLs, as a program writes them, and not the gaps of
/// a spreadsheet: they end in LF, no notes follow, and every column is empty in some other row too.
fn has_rows_of_nulls(text: &Text, data_start: usize, dialect: Dialect) -> bool {
    let empty_row = [b"\n", &*vec![dialect.delimiter; dialect.width - 1], b"\n"].concat();
    if dialect.width == 1 || memchr::memmem::find(text.bytes(), &empty_row).is_none() {
        return false;
    }
    let rows: Vec<Record> = records_of(&text.from(data_start), dialect).collect();
    let has_gaps = |index: usize| column(&rows, index).count() < rows.len();
    rows.is_empty()
        || (0..dialect.width).all(has_gaps) && footnotes::first_among(&rows, dialect) == rows.len()
}

/// The width that more than half of the rows have, or 0.
fn commonest_width(rows: &[Record]) -> usize {
    let is_common =
        |width: &usize| rows.iter().filter(|row| row.width() == *width).count() * 2 > rows.len();
    rows.iter().map(Record::width).find(is_common).unwrap_or(0)
}

/// The columns of a table with a header, and the spare fields after them: those that have no name,
/// and no value in `all_rows` of the head.
fn width_under(
    names: &[String],
    rows: &[Record],
    all_rows: impl Iterator<Item = Record>,
    options: &Options,
) -> (usize, usize) {
    let written = names.len().max(commonest_width(rows));
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
    let mut width = named.max(options.names.len().min(written));
    if width < names.len() {
        width = all_rows.map(|row| row.extent().min(names.len())).fold(width, usize::max);
    }
    // Rows that have values past the header are faults, not a habit of the file.
    let is_habit = rows.iter().filter(|row| row.extent() > width).count() * 2 <= rows.len();
    (width, if is_habit { written - width } else { 0 })
}

impl Layout {
    /// Each under the name of the option that overrules it.
    pub fn decisions(&self) -> Vec<(&'static str, String)> {
        let Dialect {
            delimiter, quote, escape, comment, trims_spaces, spare_fields, leniency, ..
        } = self.dialect;
        let spelled = |byte: u8| match byte {
            NO_DELIMITER | NO_QUOTE => "none".to_owned(),
            b'\t' => "\\t".to_owned(),
            _ => char::from(byte).to_string(),
        };
        vec![
            ("delim", spelled(delimiter)),
            ("quote", spelled(quote)),
            ("escape", spelled(escape)),
            ("comment", comment.map_or("none".to_owned(), spelled)),
            ("trim_spaces", trims_spaces.to_string()),
            ("skip", self.skipped_lines.to_string()),
            ("header", self.header.is_some().to_string()),
            ("header_rows", self.header_rows.to_string()),
            ("trailing delimiters", spare_fields.to_string()),
            ("null_padding", leniency.pads_short_rows.to_string()),
            ("skip_empty_rows", leniency.skips_empty_rows.to_string()),
            ("skip_footnotes", leniency.skips_footnotes.to_string()),
            ("ignore_errors", leniency.skips_bad_rows.to_string()),
        ]
    }
}

/// Why bytes that are plainly not CSV text cannot be read, lest they be misread as one column.
fn foreign_format(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
            "there is an archive inside the archive"
        }
        _ if head[..head.len().min(1024)].split(|&byte| byte == b'\n').next()?.contains(&0) => {
            "this is not a text file"
        }
        _ => return None,
    })
}

/// The text after its byte order mark and `skip` lines.
fn past_preamble(head: &Text, skip: usize) -> Option<Text> {
    let bytes = head.bytes();
    let mut start = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    for _ in 0..skip {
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

/// The text after the line that opens a Markdown block, and whether it has one.
fn past_opening_fence(text: Text, options: &Options) -> (Text, bool) {
    let line = text.bytes().split(|byte| matches!(byte, b'\n' | b'\r')).next();
    let language = line.and_then(|line| line.strip_prefix(b"```"));
    let is_fence = options.skip.is_none()
        && language.is_some_and(|name| name.iter().all(u8::is_ascii_alphabetic));
    match is_fence.then(|| past_preamble(&text, 1)).flatten() {
        Some(rest) => (rest, true),
        None => (text, false),
    }
}

/// The text after a line such as `sep=;`, which spreadsheets write, and the delimiter that it
/// names.
fn past_separator_line(text: Text) -> (Text, Option<u8>) {
    let (named, length) = match *text.bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named, b'\r' | b'\n', ..] => (named, 5),
        [b'"', b's', b'e', b'p', b'=', named, b'"', b'\r' | b'\n', ..] => (named, 7),
        _ => return (text, None),
    };
    if named.is_ascii_alphanumeric() || !named.is_ascii() || b"\"\r\n".contains(&named) {
        return (text, None);
    }
    let line_end = if text.bytes()[length..].starts_with(b"\r\n") { 2 } else { 1 };
    (text.from(text.range.start + length + line_end), Some(named))
}

//! Works out from the head of a text how it is laid out: its dialect, its header, its first row.

use super::chunk::{Dialect, Fault, NO_DELIMITER, Text, count_lines};
use super::dialect::{Candidate, records_of};
use super::footnotes;
use super::options::{NO_QUOTE, Options};
use super::plain::Records;
use super::record::Record;
use super::title;
use crate::data::MAX_COLUMNS;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) struct Layout {
    pub dialect: Dialect,
    /// The names in the header, if there is one.
    pub header: Option<Vec<String>>,
    header_rows: usize,
    has_title: bool,
    may_hide_a_table: bool,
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
    let (text, named) = past_separator_line(text);
    let best = Candidate::best(&text, options.delimiter.or(named), options, is_tsv);
    let may_hide_a_table = best.may_hide_a_table();
    let Candidate { dialect, records, top } = best;
    if records.len() < 2 && !head.is_last {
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
    let data_start = header_rows.last().map_or(table_start, |last| last.end);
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
    Ok(Some(Layout {
        dialect: Dialect {
            width,
            spare_fields,
            starts_with_figures: footnotes::start_with_figures(rows),
            ..dialect
        },
        header,
        header_rows: top.header_rows,
        has_title: top.title_rows > 0,
        may_hide_a_table,
        skipped_lines: lines_before(first.start.min(data_start)),
        data_start,
        lines_before_data: lines_before(data_start),
    }))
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
    pub fn notes(&self) -> Vec<String> {
        let lines = self.skipped_lines;
        let plural = if lines == 1 { "" } else { "s" };
        let title = format!(
            "skipped {lines} line{plural} of title above the table; skip => LINES sets how many"
        );
        let joined = format!(
            "joined the header rows on lines {} and {} into one name a column; header => true takes only one row",
            lines + 1,
            self.lines_before_data
        );
        let one_column = "read as one column, as its first line has no delimiter; if that is a title, use skip => 1".to_owned();
        let notes = [
            (self.has_title, title),
            (self.header_rows > 1, joined),
            (self.may_hide_a_table, one_column),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }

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
        let header = if self.header_rows > 1 {
            "two rows".to_owned()
        } else {
            self.header.is_some().to_string()
        };
        vec![
            ("delim", spelled(delimiter)),
            ("quote", spelled(quote)),
            ("escape", spelled(escape)),
            ("comment", comment.map_or("none".to_owned(), spelled)),
            ("trim_spaces", trims_spaces.to_string()),
            ("skip", self.skipped_lines.to_string()),
            ("header", header),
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

/// The text after a line such as `sep=;`, which spreadsheets write, and the delimiter that it names.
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

//! Works out from the head of a text how it is laid out: its delimiter, width and header.

use super::chunk::{Dialect, Fault, Text, count_lines};
use super::header::{has_header, header_below_title};
use super::options::Options;
use super::plain::Records;
use crate::data::MAX_COLUMNS;

/// In order of preference, where they explain the text equally well.
const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];

/// How many records the decisions rest on.
const RECORDS_READ: usize = 64;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) struct Layout {
    pub dialect: Dialect,
    /// The header's cells, if there is one.
    pub header: Option<Vec<String>>,
    /// Where the first row of data starts.
    pub data_start: usize,
}

pub(super) struct Record {
    start: usize,
    end: usize,
    pub values: Vec<Vec<u8>>,
}

/// `None` if `head` is too short to tell, and the input has more.
pub(super) fn sniff(head: &Text, options: &Options, is_tsv: bool) -> Result<Option<Layout>, Fault> {
    if let Some(cause) = foreign_format(head.bytes()) {
        return Err(Fault { offset: 0, cause: cause.to_owned(), hint: None });
    }
    let Some(text) = past_preamble(head, options.skip) else { return Ok(None) };
    let (text, named) = past_separator_line(text);
    let mut candidates =
        options.delimiter.or(named).map_or(DELIMITERS.to_vec(), |given| vec![given]);
    candidates.retain(|&delimiter| delimiter != options.quote);
    candidates.sort_by_key(|&delimiter| is_tsv && delimiter != b'\t');
    let reading = |delimiter| {
        let dialect = Dialect {
            delimiter,
            quote: options.quote,
            width: 0,
            has_trailing_delimiter: false,
            max_record_bytes: options.max_record_bytes,
        };
        let (records, fault) = leading_records(&text, dialect);
        (dialect, records, fault)
    };
    let readings = candidates.into_iter().map(reading).rev();
    let Some((dialect, records, fault)) =
        readings.max_by_key(|(_, records, fault)| merit(records, fault.is_some(), is_tsv))
    else {
        return Ok(None);
    };
    if records.len() < 2 && fault.is_none() && !head.is_last {
        return Ok(None);
    }
    let Some(first) = records.first() else {
        let cause = if options.skip > 0 { "`skip` leaves no rows" } else { "the file is empty" };
        return Err(fault.unwrap_or_else(|| Fault {
            offset: text.range.start,
            cause: cause.to_owned(),
            hint: None,
        }));
    };
    let dialect = Dialect { width: first.values.len(), ..dialect };
    if dialect.width > MAX_COLUMNS {
        return Err(Fault {
            offset: first.start,
            cause: "a table can have at most 50,000 columns".to_owned(),
            hint: None,
        });
    }
    if options.header.is_none()
        && options.skip == 0
        && let Some(header) = header_below_title(&records, options)
    {
        return Err(title_fault(head, header));
    }
    if !options.header.unwrap_or_else(|| has_header(&records, options)) {
        return Ok(Some(Layout { dialect, header: None, data_start: first.start }));
    }
    let name = |value: &Vec<u8>| str::from_utf8(value).map(|name| name.trim().to_owned());
    let not_text =
        |_| Fault { offset: first.start, cause: "the header is not UTF-8".to_owned(), hint: None };
    let header = first.values.iter().map(name).collect::<Result<_, _>>().map_err(not_text)?;
    let dialect =
        Dialect { has_trailing_delimiter: has_trailing_delimiter(first, &records[1..]), ..dialect };
    Ok(Some(Layout { dialect, header: Some(header), data_start: first.end }))
}

/// Why bytes that are plainly not CSV text cannot be read, lest they be misread as one column.
fn foreign_format(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
            "compressed files are not supported"
        }
        [b'P', b'A', b'R', b'1', 0x15, ..] => "Parquet is not supported",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "the text is UTF-16, and only UTF-8 is supported",
        _ if head[..head.len().min(1024)].split(|&byte| byte == b'\n').next()?.contains(&0) => {
            "this is not a text file"
        }
        _ => match head.trim_ascii_start() {
            [b'{', b'"', ..] | [b'[', b'{', ..] | [b'[' | b'{', b'\n' | b'\r', ..] => {
                "JSON is not supported"
            }
            _ => return None,
        },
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
    match *text.bytes() {
        [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] if DELIMITERS.contains(&named) => {
            (text.from(text.range.start + "sep=;".len()), Some(named))
        }
        _ => (text, None),
    }
}

/// The first records that are not blank, up to any fault.
fn leading_records(text: &Text, dialect: Dialect) -> (Vec<Record>, Option<Fault>) {
    let (mut reader, mut fields, mut records) =
        (Records::new(text, dialect), Vec::new(), Vec::new());
    while records.len() < RECORDS_READ {
        let start = reader.offset;
        match reader.read(&mut fields) {
            Ok(true) if reader.is_blank(&fields) => {}
            Ok(true) => {
                let mut values = vec![Vec::new(); fields.len()];
                values
                    .iter_mut()
                    .zip(&fields)
                    .for_each(|(value, field)| reader.append_value(field, value));
                records.push(Record { start, end: reader.offset, values });
            }
            Ok(false) => break,
            Err(fault) => return (records, Some(fault)),
        }
    }
    (records, None)
}

/// How well a delimiter explains the text. The fields are compared in this order.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// Whether it splits the first record as it does most others.
    fits_first: bool,
    /// The records that it splits into the commonest number of fields.
    agreeing: usize,
    has_no_fault: bool,
    /// The bytes that it leaves in numbers and dates: `1,5;2,5` is not cut at its commas.
    typed_bytes: usize,
    width: usize,
}

fn merit(records: &[Record], has_fault: bool, is_tsv: bool) -> Merit {
    let widths = || records.iter().map(|record| record.values.len());
    let count = |width: usize| widths().filter(|other| *other == width).count();
    let splits = widths().filter(|width| *width > 1).map(|width| (count(width), width));
    let (agreeing, width) = splits.max().unwrap_or((0, 1));
    let least = Merit { has_no_fault: !has_fault, ..Merit::default() };
    // A stray character in a file of one column does not make it a delimiter.
    if agreeing == 0 || widths().next() == Some(1) && agreeing <= (records.len() / 2).max(1) {
        return least;
    }
    let fits_first = widths().next() == Some(width) && agreeing > records.len() / 2;
    if is_tsv {
        // The name of the file breaks a tie.
        return Merit { fits_first, agreeing, ..least };
    }
    let is_typed = |value: &&Vec<u8>| {
        value.iter().all(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.' | b'-' | b':' | b' '))
    };
    let values = records.iter().flat_map(|record| &record.values);
    let typed_bytes = values.filter(is_typed).map(Vec::len).sum();
    Merit { fits_first, agreeing, typed_bytes, width, ..least }
}

/// Whether every row has one empty field more than the header has names.
fn has_trailing_delimiter(header: &Record, rows: &[Record]) -> bool {
    let has_spare = |row: &Record| matches!(row.values.get(header.values.len()..), Some([spare]) if spare.trim_ascii().is_empty());
    !rows.is_empty() && rows.iter().all(has_spare)
}

/// Title rows that are padded to the table's width would pass for its header, so they are refused.
fn title_fault(head: &Text, header: &Record) -> Fault {
    let lines = count_lines(&head.buffer[head.range.start..header.start]);
    Fault {
        offset: header.start,
        cause: "this looks like the header, but there are rows above it".to_owned(),
        hint: Some(format!(
            "pass over them with read_csv(…, skip => {lines}), or keep them with header => true"
        )),
    }
}

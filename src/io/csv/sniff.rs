//! Works out from the head of a text how it is laid out: its delimiter, width and header.

use super::chunk::{Dialect, Fault, Text};
use super::infer::Evidence;
use super::options::Options;
use super::plain::{Records, is_blank};
use crate::data::{MAX_COLUMNS, Type};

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

struct Record {
    start: usize,
    end: usize,
    values: Vec<Vec<u8>>,
}

/// `None` if `head` is too short to tell, and the input has more.
pub(super) fn sniff(head: &Text, options: &Options, is_tsv: bool) -> Result<Option<Layout>, Fault> {
    if let Some(cause) = foreign_format(head.bytes()) {
        return Err(Fault { offset: 0, cause: cause.to_owned(), hint: None });
    }
    let Some(text) = past_preamble(head, options.skip) else { return Ok(None) };
    let mut candidates = options.delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given]);
    candidates.retain(|&delimiter| delimiter != options.quote);
    candidates.sort_by_key(|&delimiter| is_tsv && delimiter != b'\t');
    let reading = |delimiter| {
        let dialect = Dialect {
            delimiter,
            quote: options.quote,
            width: 0,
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
        return Err(fault.unwrap_or_else(|| Fault {
            offset: text.range.start,
            cause: "the file is empty".to_owned(),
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
    if !options.header.unwrap_or_else(|| has_header(&records, options)) {
        return Ok(Some(Layout { dialect, header: None, data_start: first.start }));
    }
    let name = |value: &Vec<u8>| str::from_utf8(value).map(|name| name.trim().to_owned());
    let not_text =
        |_| Fault { offset: first.start, cause: "the header is not UTF-8".to_owned(), hint: None };
    let header = first.values.iter().map(name).collect::<Result<_, _>>().map_err(not_text)?;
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

/// The first records that are not blank, up to any fault.
fn leading_records(text: &Text, dialect: Dialect) -> (Vec<Record>, Option<Fault>) {
    let (mut reader, mut fields, mut records) =
        (Records::new(text, dialect), Vec::new(), Vec::new());
    while records.len() < RECORDS_READ {
        let start = reader.offset;
        match reader.read(&mut fields) {
            Ok(true) if is_blank(&fields) => {}
            Ok(true) => {
                let mut values = vec![Vec::new(); fields.len().min(MAX_COLUMNS + 1)];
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

/// How well a delimiter explains the text: by the records that it splits as it does most others,
/// then by how many fields that gives.
fn merit(records: &[Record], has_fault: bool, is_tsv: bool) -> (usize, bool, usize) {
    let widths = || records.iter().map(|record| record.values.len());
    let agreeing = |width: usize| widths().filter(|other| *other == width).count();
    let splits = widths().filter(|width| *width > 1).map(|width| (agreeing(width), width));
    let (count, width) = splits.max().unwrap_or((0, 1));
    // A stray character in a file of one column does not make it a delimiter.
    let is_stray = widths().next() == Some(1) && count <= (records.len() / 2).max(1);
    if is_stray { (0, !has_fault, 0) } else { (count, !has_fault, if is_tsv { 1 } else { width }) }
}

/// The first record is data only if some column is mostly not text, and the record fits each such.
fn has_header(records: &[Record], options: &Options) -> bool {
    let is_null = |value: &[u8]| {
        value.trim_ascii().is_empty()
            || options.null_texts.iter().any(|text| text.as_bytes() == value)
    };
    // A padded code is text, but no name.
    let is_word = |value: &[u8]| {
        Evidence::of_value(value).ty() == Type::Varchar && !value.iter().all(u8::is_ascii_digit)
    };
    let (first, below) = (&records[0].values, &records[records.len().min(2) - 1..]);
    let mut is_data = false;
    for (column, cell) in first.iter().enumerate().filter(|(_, cell)| !is_null(cell)) {
        let values = below
            .iter()
            .filter_map(|record| record.values.get(column))
            .filter(|value| !is_null(value));
        let (words, others): (Vec<_>, Vec<_>) = values.partition(|value| is_word(value));
        if others.len() > words.len() {
            if is_word(cell) {
                return true;
            }
            is_data = true;
        }
    }
    !is_data || records.len() == 1 && first.iter().any(|cell| is_word(cell) && !is_null(cell))
}

//! `COPY … TO STDOUT`, by which psql's `\copy` and ADBC take a result.

use bytes::{BufMut, BytesMut};

use super::command::{Words, unexpected};
use super::encode::{Cells, put_row};
use super::fault::Fault;
use crate::lexer::Kind;

/// The signature, no flags, and no extension.
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Text,
    Csv,
    Binary,
}

#[derive(Clone, Copy)]
pub struct CopyFormat {
    layout: Layout,
    has_header: bool,
    delimiter: Option<u8>,
}

impl CopyFormat {
    /// From the options after STDOUT, as in `(FORMAT csv, HEADER)` or `CSV HEADER`.
    pub fn read(words: &mut Words) -> Result<Self, Fault> {
        let mut format = Self { layout: Layout::Text, has_header: false, delimiter: None };
        while !words.is_at_end() {
            let token = words.next()?;
            let option =
                if token.kind == Kind::Text { token.unquoted() } else { token.text.to_owned() };
            match option.to_ascii_lowercase().as_str() {
                "with" | "(" | ")" | "," | "format" => {}
                "text" => format.layout = Layout::Text,
                "csv" => format.layout = Layout::Csv,
                "binary" => format.layout = Layout::Binary,
                "header" => {
                    format.has_header = words.skip("TRUE ON 1") || !words.skip("FALSE OFF 0")
                }
                "delimiter" => {
                    words.skip("AS");
                    let written = words.next()?;
                    let text =
                        if written.kind == Kind::Text { written.unquoted() } else { String::new() };
                    match *text.as_bytes() {
                        [byte] if !b"\r\n\"\\".contains(&byte) && !byte.is_ascii_alphanumeric() => {
                            format.delimiter = Some(byte)
                        }
                        _ => return Err(unexpected(written)),
                    }
                }
                _ => {
                    return Err(Fault::unsupported(format_args!("`{option}` in a COPY to STDOUT")));
                }
            }
        }
        Ok(format)
    }

    pub fn is_binary(self) -> bool {
        self.layout == Layout::Binary
    }

    /// What comes before the first row, in the same message.
    pub fn header<'a>(self, names: impl Iterator<Item = &'a str>) -> BytesMut {
        let mut header = BytesMut::new();
        if self.is_binary() {
            header.put_slice(BINARY_HEADER);
        } else if self.has_header {
            self.put_line(names.map(|name| Some(name.as_bytes())), &mut header);
        }
        header
    }

    pub fn trailer(self) -> &'static [u8] {
        if self.is_binary() { &[0xff, 0xff] } else { &[] }
    }

    pub fn put_row(self, columns: &[Cells], row: usize, out: &mut BytesMut) {
        if self.is_binary() {
            out.put_i16(columns.len() as i16);
            put_row(columns, row, out);
        } else {
            self.put_line(columns.iter().map(|column| column.get(row)), out);
        }
    }

    fn put_line<'a>(self, values: impl Iterator<Item = Option<&'a [u8]>>, out: &mut BytesMut) {
        let is_csv = self.layout == Layout::Csv;
        let delimiter = self.delimiter.unwrap_or(if is_csv { b',' } else { b'\t' });
        for (place, value) in values.enumerate() {
            out.extend((place > 0).then_some(delimiter));
            match value {
                None if is_csv => {}
                None => out.put_slice(b"\\N"),
                Some(text) if is_csv => put_csv_field(text, delimiter, out),
                Some(text) => put_escaped(text, delimiter, out),
            }
        }
        out.put_u8(b'\n');
    }
}

fn put_csv_field(text: &[u8], delimiter: u8, out: &mut BytesMut) {
    let is_special = |byte: &u8| *byte == delimiter || b"\"\r\n".contains(byte);
    // A line of `\.` would end the data for whoever reads it in again.
    if !text.is_empty() && text != b"\\." && !text.iter().any(is_special) {
        return out.put_slice(text);
    }
    out.put_u8(b'"');
    text.iter().for_each(|&byte| out.put_bytes(byte, 1 + usize::from(byte == b'"')));
    out.put_u8(b'"');
}

fn put_escaped(text: &[u8], delimiter: u8, out: &mut BytesMut) {
    for &byte in text {
        match byte {
            b'\n' => out.put_slice(b"\\n"),
            b'\r' => out.put_slice(b"\\r"),
            b'\t' => out.put_slice(b"\\t"),
            _ if byte == b'\\' || byte == delimiter => out.put_slice(&[b'\\', byte]),
            _ => out.put_u8(byte),
        }
    }
}

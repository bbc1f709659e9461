//! CSV and TSV output: RFC 4180, with LF unless another line end is asked for.
//! NULL is an empty field, and the empty string is `""`.

use arrow::array::Array;

use crate::data::{Field, Type};
use crate::functions::cast::{ValueFormatter, formatter};
use crate::io::rows::{CellFormat, RowLayout, escaped, has_byte, is_free_text};
use crate::io::text::OutputColumn;

/// A spreadsheet computes a cell that starts with one of these, and skips the last two to find out.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// How the fields are written. The quote and the escape are ASCII, and the delimiter is not empty.
#[derive(Clone, PartialEq)]
pub(in crate::io) struct Style {
    pub delimiter: String,
    /// With none, every field is written as it is.
    pub quote: Option<u8>,
    /// What goes before a quote inside a field. With none, that is another quote.
    pub escape: Option<u8>,
    pub null: String,
    pub has_header: bool,
    /// The positions, in order, of the columns that are quoted whether they need it or not.
    pub always_quoted: Vec<usize>,
    pub escapes_formulas: bool,
    pub line_end: &'static str,
    pub has_decimal_comma: bool,
}

impl Style {
    pub fn delimited_by(delimiter: char) -> Self {
        Self {
            delimiter: delimiter.into(),
            quote: Some(b'"'),
            escape: None,
            null: String::new(),
            has_header: true,
            always_quoted: Vec::new(),
            escapes_formulas: false,
            line_end: "\n",
            has_decimal_comma: false,
        }
    }

    /// The line of names. Those at the places `quoted` have quotes whether they need them or not.
    pub(super) fn header(&self, fields: &[Field], quoted: &[usize]) -> String {
        let name = |(place, field): (usize, &Field)| {
            let mut name = field.name.clone();
            self.escape_formula(&mut name, 0);
            self.quote(&mut name, 0, quoted.binary_search(&place).is_ok());
            name
        };
        fields.iter().enumerate().map(name).collect::<Vec<_>>().join(&self.delimiter)
            + self.line_end
    }

    pub fn layout(self, columns: &[OutputColumn]) -> RowLayout {
        let fields = Vec::from_iter(
            columns.iter().map(|column| Field::new(&*column.name, column.ty.clone())),
        );
        let are_all_quoted = self.always_quoted.len() == columns.len();
        let quoted = if are_all_quoted { self.always_quoted.as_slice() } else { &[] };
        let header = if self.has_header { self.header(&fields, quoted) } else { String::new() };
        let delimiter = self.delimiter.clone();
        let null = self.null.clone();
        let row_end = self.line_end;
        RowLayout { header, null, row_end, ..RowLayout::lines(columns.len(), &delimiter, self) }
    }

    /// Whether no number, date or boolean can need quotes.
    fn suits_plain_values(&self) -> bool {
        let is_foreign = |byte: u8| !byte.is_ascii_alphanumeric() && !b" +-.:()".contains(&byte);
        self.null.is_empty() && self.delimiter.bytes().chain(self.quote).all(is_foreign)
    }

    /// Puts the field at the end of `out`, from `start` on, in quotes if it needs them.
    #[inline]
    fn quote(&self, out: &mut String, start: usize, is_forced: bool) {
        let Some(quote) = self.quote else { return };
        let delimiter = self.delimiter.as_bytes()[0];
        let is_special =
            |byte| (byte == delimiter) | (byte == quote) | (byte == b'\n') | (byte == b'\r');
        let field = &out[start..];
        if !is_forced && !field.is_empty() && field != self.null && !has_byte(field, is_special) {
            return;
        }
        let escape = self.escape.unwrap_or(quote);
        if has_byte(field, |byte| (byte == quote) | (byte == escape)) {
            for c in out.split_off(start).chars() {
                out.extend(
                    (c == char::from(quote) || c == char::from(escape))
                        .then_some(char::from(escape)),
                );
                out.push(c);
            }
        }
        out.insert(start, quote.into());
        out.push(quote.into());
    }

    #[inline]
    fn escape_formula(&self, out: &mut String, start: usize) {
        if self.escapes_formulas && out[start..].starts_with(FORMULA_STARTS) {
            out.insert(start, '\'');
        }
    }
}

impl CellFormat for Style {
    fn formatter<'a>(
        &'a self,
        position: usize,
        column: &'a OutputColumn,
        array: &'a dyn Array,
    ) -> ValueFormatter<'a> {
        let format = formatter(array, &column.ty, &column.environment);
        let is_forced = self.always_quoted.binary_search(&position).is_ok();
        let has_comma = self.has_decimal_comma && column.ty.is_numeric();
        if !is_forced && !has_comma && !is_free_text(&column.ty) && self.suits_plain_values() {
            return format;
        }
        let is_text = matches!(column.ty, Type::Varchar | Type::Json | Type::Blob);
        escaped(format, move |out, start| {
            if is_text {
                self.escape_formula(out, start);
            }
            if has_comma && let Some(point) = out[start..].find('.') {
                out.replace_range(start + point..=start + point, ",");
            }
            self.quote(out, start, is_forced);
        })
    }
}

//! The rules by which a text is cut into records and fields.

use super::footnotes::RowShape;
use super::options::NO_QUOTE;

/// The delimiter of a file of one column.
pub(super) const NO_DELIMITER: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
    /// What comes before a quote inside a quoted field: another quote, or a backslash.
    pub escape: u8,
    pub comment: Option<u8>,
    /// Whether the spaces around a field are no part of it.
    pub trims_spaces: bool,
    /// The columns of the table.
    pub width: usize,
    /// How many empty fields may follow the last column, as trailing delimiters leave them.
    pub spare_fields: usize,
    pub row_shape: RowShape,
    pub leniency: Leniency,
    pub max_record_bytes: usize,
}

/// What becomes of the rows that are not plainly rows of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Leniency {
    pub pads_short_rows: bool,
    /// Rows of nothing but delimiters.
    pub skips_empty_rows: bool,
    pub skips_footnotes: bool,
    pub skips_bad_rows: bool,
}

impl Default for Leniency {
    fn default() -> Self {
        Self {
            pads_short_rows: true,
            skips_empty_rows: true,
            skips_footnotes: true,
            skips_bad_rows: false,
        }
    }
}

impl Dialect {
    /// Whether `bytes` have something that only the plain path knows of.
    pub fn needs_plain_path(&self, bytes: &[u8]) -> bool {
        let escape = Some(self.escape).filter(|escape| *escape != self.quote);
        let false_quote = Some(self.quote).filter(|quote| *quote == NO_QUOTE);
        self.trims_spaces
            || escape
                .into_iter()
                .chain(self.comment)
                .chain(false_quote)
                .any(|byte| memchr::memchr(byte, bytes).is_some())
    }
}

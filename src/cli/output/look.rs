//! What the commands can change of how a result is shown, besides its mode.

use std::io::{self, Write};

use sipql::arrow::datatypes::SchemaRef;
use sipql::{Format, Writer};

use crate::cli::terminal::Size;

/// On a screen, a result of up to this many rows is shown whole, even if it scrolls.
const MOST_ROWS: usize = 40;

#[derive(Clone, Default)]
pub struct Look {
    pub most_rows: Option<usize>,
    /// In the place of the terminal's width.
    pub width: Option<usize>,
    /// In the place of the mode's own text for NULL.
    pub null: Option<String>,
    pub hides_header: bool,
}

impl Look {
    /// How many rows are shown whole, and how many of each end of more rows. A limit that the user
    /// has set is filled, whatever room is `usual`.
    pub(super) fn rows(&self, usual_at_each_end: usize) -> (usize, usize) {
        match self.most_rows.map(|most| most.max(2)) {
            Some(most) => (most, most / 2),
            None => (MOST_ROWS, usual_at_each_end),
        }
    }

    pub(super) fn screen(&self) -> Size {
        let size = crate::cli::terminal::size();
        Size { width: self.width.unwrap_or(size.width), ..size }
    }

    pub(super) fn writer<W: Write>(
        &self,
        out: W,
        format: Format,
        schema: SchemaRef,
    ) -> io::Result<Writer<W>> {
        Writer::spelling(
            out,
            format,
            schema,
            !self.hides_header,
            self.null.as_deref().unwrap_or(""),
        )
    }
}

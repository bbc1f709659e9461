//! What COPY asks of a format.

use std::io::{self, Write};

use crate::Result;
use crate::data::Batch;

/// A file format, split into the work that any thread can do and the work that is done in order.
pub(super) trait Encoding: Send + Sync + 'static {
    /// Rows that are encoded and compressed.
    type Piece: Send + 'static;
    /// What must be remembered of a file until its end.
    type File;

    fn encode(&self, rows: &[Batch]) -> Result<Self::Piece>;

    fn begin(&self, out: &mut dyn Write) -> io::Result<Self::File>;

    fn append(
        &self,
        file: &mut Self::File,
        piece: Self::Piece,
        out: &mut dyn Write,
    ) -> io::Result<()>;

    fn end(&self, file: Self::File, out: &mut dyn Write) -> io::Result<()>;

    /// Roughly the memory that `file` holds, if that can add up.
    fn held_bytes(&self, _file: &Self::File) -> usize {
        0
    }
}

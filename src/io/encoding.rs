//! What COPY asks of a format.

use std::io::{self, Write};

use crate::Result;
use crate::data::Batch;

/// What takes the place of all that [`Encoding::begin`] wrote.
pub(super) struct NewStart {
    pub old_length: u64,
    pub bytes: Vec<u8>,
}

/// A file format, split into the work that any thread can do and the work that is done in order.
pub(super) trait Encoding: Send + Sync + 'static {
    /// Rows that are encoded and compressed.
    type Piece: Send + 'static;
    /// What must be remembered of a file until its end.
    type File;

    fn encode(&self, rows: &[Batch]) -> Result<Self::Piece>;

    fn begin(&self, out: &mut dyn Write) -> io::Result<Self::File>;

    /// As [`begin`](Self::begin), for a file whose start cannot be written again.
    fn begin_for_good(
        &self,
        _first: Option<&Self::Piece>,
        out: &mut dyn Write,
    ) -> io::Result<Self::File> {
        self.begin(out)
    }

    fn append(
        &self,
        file: &mut Self::File,
        piece: Self::Piece,
        out: &mut dyn Write,
    ) -> io::Result<()>;

    fn end(&self, file: Self::File, out: &mut dyn Write) -> io::Result<()>;

    /// Other bytes for the start of a whole `file`, if what came later calls for them.
    fn new_start(&self, _file: &Self::File) -> io::Result<Option<NewStart>> {
        Ok(None)
    }

    /// Roughly the memory that `file` holds, if that can add up.
    fn held_bytes(&self, _file: &Self::File) -> usize {
        0
    }
}

//! The bytes of a Parquet file, as the decoder asks for them.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{ChunkReader, Length};

use crate::storage::StoredFile;
use crate::storage::stored::FileReader;

/// The first and the last bytes of a file.
pub(super) const MAGIC: &[u8] = b"PAR1";

/// Enough for most page headers, whose length is not known until they are read.
pub(super) const HEADER_READ_BYTES: usize = 1024;

/// The bytes of a file, which any number of threads can read at once.
#[derive(Clone)]
pub(super) struct Stored {
    file: Arc<StoredFile>,
    length: u64,
}

impl Stored {
    pub fn new(file: Arc<StoredFile>) -> Self {
        Self { length: file.length(), file }
    }

    pub fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    /// See [`StoredFile::holding`].
    pub fn holding(&self, ranges: &[Range<u64>]) -> Option<Self> {
        Some(Self::new(self.file.holding(ranges)?.into()))
    }
}

impl Length for Stored {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Stored {
    type T = BufReader<FileReader>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        let range = start.min(self.length)..self.length;
        let reader = FileReader { file: self.file.clone(), range };
        Ok(BufReader::with_capacity(HEADER_READ_BYTES, reader))
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        if length as u64 <= self.length.saturating_sub(start) {
            let bytes = self.file.read_vec_at(length, start)?;
            if bytes.len() == length {
                return Ok(bytes.into());
            }
        }
        Err(damaged(format!("the {length} bytes at {start} are past the end of the file")))
    }
}

pub(super) fn damaged(cause: impl Into<String>) -> ParquetError {
    ParquetError::General(cause.into())
}

//! An open Parquet file: its footer, and its bytes for the decoder. Whatever goes wrong in decoding
//! comes out as an error that names the file.

use std::io::BufReader;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{
    ColumnChunkMask, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader,
};
use parquet::file::reader::{ChunkReader, Length};

use super::schema::{arrow_schema, redeclared};
use crate::data::Field;
use crate::data::interchange::{import_array, import_fields};
use crate::io::StoredFile;
use crate::io::stored::FileReader;
use crate::{Error, Result};

/// The first and the last bytes of a file.
const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";

/// Enough for most page headers, whose length is not known until they are read.
const HEADER_READ_BYTES: usize = 1024;

/// Whether a file that starts with `head` is Parquet. Text may start with the magic word too, but
/// does not go on with the control character that opens a page header or a footer.
pub(crate) fn is_parquet(head: &[u8]) -> bool {
    matches!(head.strip_prefix(MAGIC), Some([0x15, ..]))
}

/// The bytes of a file, which any number of threads can read at once.
#[derive(Clone)]
pub(super) struct Stored {
    file: Arc<StoredFile>,
    length: u64,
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

#[derive(Clone)]
pub(super) struct ParquetFile {
    path: String,
    pub stored: Stored,
    pub footer: ArrowReaderMetadata,
    pub fields: Arc<[Field]>,
    /// For each field, the chunks of a row group that hold it: one, unless it is nested.
    pub leaves: Arc<[Range<usize>]>,
}

impl ParquetFile {
    pub fn open(file: Arc<StoredFile>, length: u64, path: &str) -> Result<Self> {
        let stored = Stored { file, length };
        check_magic(&stored).map_err(|cause| Error::file(path, cause))?;
        let (footer, leaves) = guarded(path, "the footer", || read_footer(&stored))?;
        let fields = import_fields(footer.schema()).map_err(|error| error.in_file(path))?;
        if fields.is_empty() {
            return Err(Error::file(path, "the file has no columns"));
        }
        let (fields, leaves) = (fields.into(), leaves.into());
        Ok(Self { path: path.to_owned(), stored, footer, fields, leaves })
    }

    pub fn metadata(&self) -> &ParquetMetaData {
        self.footer.metadata()
    }

    pub fn rows_in(&self, group: usize) -> usize {
        self.metadata().row_group(group).num_rows() as usize
    }

    pub fn leaves_of(&self, columns: &[usize]) -> impl Iterator<Item = usize> {
        columns.iter().flat_map(|&column| self.leaves[column].clone())
    }

    /// The same file, with whatever page index it has for these row groups and columns.
    pub fn with_page_index(&self, groups: &[usize], columns: &[usize]) -> Result<Self> {
        let wanted = ColumnChunkMask::row_groups_and_columns(
            groups.iter().copied(),
            self.leaves_of(columns),
        );
        let footer = self.decode("the page index", || {
            let mut reader = ParquetMetaDataReader::new_with_metadata(self.metadata().clone())
                .with_page_index_policy(PageIndexPolicy::Optional)
                .with_page_index_mask(wanted);
            reader.read_page_indexes(&self.stored)?;
            let options = ArrowReaderOptions::new().with_schema(self.footer.schema().clone());
            ArrowReaderMetadata::try_new(reader.finish()?.into(), options)
        })?;
        Ok(Self { footer, ..self.clone() })
    }

    /// Calls the decoder on a `part` of the file.
    pub fn decode<T>(&self, part: &str, work: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
        guarded(&self.path, part, work)
    }

    /// Decoded values of a column, as the engine holds them.
    pub fn import(&self, values: &ArrayRef, column: usize) -> Result<ArrayRef> {
        let Field { name, ty } = &self.fields[column];
        import_array(values, ty).map_err(|error| {
            Error::file(&self.path, format!("column `{name}`: {}", error.message()))
        })
    }
}

/// The decoder indexes by numbers that it takes from the file, so some damage makes it panic.
fn guarded<T>(path: &str, part: &str, work: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged".to_owned(),
    };
    // Each layer of the decoder puts its own name before the cause.
    let cause = cause.rsplit("Parquet error: ").next().unwrap_or_default();
    Err(Error::file(path, format!("cannot read {part}: {cause}")))
}

fn check_magic(stored: &Stored) -> Result<(), &'static str> {
    let word_at = |start| stored.get_bytes(start, MAGIC.len()).unwrap_or_default();
    let last = word_at(stored.length.saturating_sub(MAGIC.len() as u64));
    match (&*word_at(0), &*last) {
        (MAGIC, MAGIC) => Ok(()),
        (_, ENCRYPTED_MAGIC) => Err("encrypted Parquet is not supported"),
        (MAGIC, _) => Err("the Parquet footer is missing: the file is truncated or unfinished"),
        _ => Err("this is not a Parquet file"),
    }
}

fn read_footer(stored: &Stored) -> ParquetResult<(ArrowReaderMetadata, Vec<Range<usize>>)> {
    let mut metadata = Arc::new(ParquetMetaDataReader::new().parse_and_finish(stored)?);
    let declared = metadata.file_metadata().schema_descr_ptr();
    if let Some(schema) = redeclared(&declared)? {
        let options = ArrowReaderOptions::new().with_parquet_schema(schema.into());
        metadata = ArrowReaderMetadata::load(stored, options)?.metadata().clone();
    }
    check_row_groups(&metadata)?;
    let (schema, leaves) = arrow_schema(metadata.file_metadata(), &declared)?;
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    Ok((ArrowReaderMetadata::try_new(metadata, options)?, leaves))
}

fn check_row_groups(metadata: &ParquetMetaData) -> ParquetResult<()> {
    let mut rows = 0;
    for group in metadata.row_groups() {
        rows += i128::from(group.num_rows());
        for chunk in group.columns() {
            if let Some(other) = chunk.file_path().filter(|path| !path.is_empty()) {
                return Err(damaged(format!("it only describes other files, such as {other}")));
            }
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            if start.min(chunk.compressed_size()).min(group.num_rows()) < 0 {
                return Err(damaged("a row group has a negative size or place"));
            }
        }
    }
    let stated = metadata.file_metadata().num_rows();
    if rows != i128::from(stated) {
        return Err(damaged(format!("it states {stated} rows, but the row groups have {rows}")));
    }
    Ok(())
}

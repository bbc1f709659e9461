//! Reads and checks the footer, and mends the faults that leave no doubt of what is meant.

use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::SchemaDescPtr;

use super::nesting::check_nesting;
use super::schema::{arrow_schema, redeclared};
use super::stored::{MAGIC, Stored, damaged};

pub(super) struct Footer {
    /// With the schema to decode by.
    pub metadata: ArrowReaderMetadata,
    /// The schema as the file has it.
    pub declared: SchemaDescPtr,
    /// The leaves under each column.
    pub leaf_ranges: Vec<Range<usize>>,
}

impl Footer {
    pub fn read(stored: &Stored) -> ParquetResult<Self> {
        let bytes = footer_bytes(stored)?;
        check_nesting(&bytes)?;
        let mut metadata = ParquetMetaDataReader::decode_metadata(&bytes)?;
        let declared = metadata.file_metadata().schema_descr_ptr();
        if let Some(schema) = redeclared(metadata.file_metadata())? {
            let options = ParquetMetaDataOptions::new().with_schema(schema.into());
            metadata = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))?;
        }
        let metadata = mended(metadata)?;
        let (schema, leaf_ranges) = arrow_schema(metadata.file_metadata(), &declared)?;
        let options = ArrowReaderOptions::new().with_schema(schema.into());
        let metadata = ArrowReaderMetadata::try_new(metadata.into(), options)?;
        Ok(Self { metadata, declared, leaf_ranges })
    }
}

/// The footer's length and the magic word come after it.
fn footer_bytes(stored: &Stored) -> ParquetResult<Bytes> {
    let too_long = || damaged("it is longer than the file");
    let tail_bytes = size_of::<u32>() + MAGIC.len();
    let end = stored.len().checked_sub(tail_bytes as u64).ok_or_else(too_long)?;
    let length = stored.get_bytes(end, size_of::<u32>())?.get_u32_le();
    stored.get_bytes(end.checked_sub(length.into()).ok_or_else(too_long)?, length as usize)
}

fn mended(metadata: ParquetMetaData) -> ParquetResult<ParquetMetaData> {
    check_row_groups(&metadata)?;
    let file = metadata.file_metadata();
    let file = FileMetaData::new(
        file.version(),
        row_count(&metadata)?,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    let mut groups = metadata.into_builder().take_row_groups();
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        // The magic word is at 0, so this stands for no offset. A dictionary, if there is one, is
        // then the first page at the offset of the data.
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(ParquetMetaData::new(file, groups))
}

fn check_row_groups(metadata: &ParquetMetaData) -> ParquetResult<()> {
    for group in metadata.row_groups() {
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
    Ok(())
}

/// The rows of the row groups. Some writers leave the file's own count at 0, but any other that
/// differs may mean that row groups were lost.
fn row_count(metadata: &ParquetMetaData) -> ParquetResult<i64> {
    let rows: i128 = metadata.row_groups().iter().map(|group| i128::from(group.num_rows())).sum();
    let stated = metadata.file_metadata().num_rows();
    i64::try_from(rows)
        .ok()
        .filter(|&rows| stated == rows || stated == 0)
        .ok_or_else(|| damaged(format!("it states {stated} rows, but the row groups have {rows}")))
}

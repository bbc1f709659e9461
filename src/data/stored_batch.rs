//! A batch as the bytes of an Arrow stream, in the engine's own layouts, for spills and checkpoints.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::Batch;

impl Batch {
    /// Its columns have no names.
    pub fn into_record_batch(self) -> Result<RecordBatch, ArrowError> {
        let Self { columns, rows } = self.compact();
        let fields = columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        RecordBatch::try_new_with_options(
            schema,
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )
    }
}

impl From<RecordBatch> for Batch {
    fn from(batch: RecordBatch) -> Self {
        let (_, columns, rows) = batch.into_parts();
        Self::new(columns, rows)
    }
}

/// Adds the stream to `bytes`.
pub(crate) fn encode_batch(batch: &RecordBatch, bytes: &mut Vec<u8>) -> Result<(), ArrowError> {
    let mut writer = StreamWriter::try_new(bytes, batch.schema_ref())?;
    writer.write(batch).and_then(|()| writer.finish())
}

/// The batch keeps `bytes`, and does not copy them.
pub(crate) fn decode_batch(bytes: Vec<u8>) -> Result<RecordBatch, ArrowError> {
    let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
    batch.ok_or_else(|| ArrowError::IpcError("the stream has no batch".to_owned()))
}

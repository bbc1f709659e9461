//! A batch as the bytes of an Arrow stream, in the engine's own layouts, for spills and
//! checkpoints.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::{Batch, check_ipc_depth};
use crate::Result;

impl Batch {
    /// Appends the batch to `bytes`, as a stream that [`decode_batch`] reads.
    pub fn encode_into(self, bytes: &mut Vec<u8>) -> Result<()> {
        let batch = self.into_record_batch()?;
        check_ipc_depth(batch.schema_ref())?;
        Ok(write_stream(&batch, bytes)?)
    }

    /// The same rows, compacted, in columns that have no names.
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

/// As [`Batch::encode_into`], for a batch whose columns have names.
pub(crate) fn encode_batch(batch: &RecordBatch, bytes: &mut Vec<u8>) -> Result<(), ArrowError> {
    check_ipc_depth(batch.schema_ref()).map_err(|error| ArrowError::ExternalError(error.into()))?;
    write_stream(batch, bytes)
}

fn write_stream(batch: &RecordBatch, bytes: &mut Vec<u8>) -> Result<(), ArrowError> {
    let mut writer = StreamWriter::try_new(bytes, batch.schema_ref())?;
    writer.write(batch).and_then(|()| writer.finish())
}

/// The batch keeps `bytes`, and does not copy them.
pub(crate) fn decode_batch(bytes: Vec<u8>) -> Result<RecordBatch, ArrowError> {
    let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
    batch.ok_or_else(|| ArrowError::IpcError("the stream has no batch".to_owned()))
}

#[cfg(test)]
mod tests {
    use arrow::buffer::OffsetBuffer;

    use super::*;
    use crate::ErrorKind;
    use crate::data::{array_of, list_array};

    fn nested_lists(depth: usize) -> Batch {
        let text = array_of([Some("a text too long to be inline")]);
        let in_a_list = |inner, _| list_array(OffsetBuffer::from_lengths([1]), inner, None);
        Batch::new(vec![(0..depth).fold(text, in_a_list)], 1)
    }

    #[test]
    fn a_batch_nested_60_deep_comes_back() {
        for batch in [nested_lists(60), nested_lists(60).slice(0, 0), Batch::unit()] {
            let stored = batch.into_record_batch().unwrap();
            let mut bytes = Vec::new();
            encode_batch(&stored, &mut bytes).unwrap();
            assert_eq!(decode_batch(bytes).unwrap(), stored);
        }
    }

    #[test]
    fn a_deeper_batch_is_refused_since_arrow_could_not_read_it() {
        let error = nested_lists(61).encode_into(&mut Vec::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);

        let too_deep = nested_lists(61).into_record_batch().unwrap();
        assert!(encode_batch(&too_deep, &mut Vec::new()).is_err());
        let mut unchecked = Vec::new();
        write_stream(&too_deep, &mut unchecked).unwrap();
        assert!(decode_batch(unchecked).is_err());
    }

    #[test]
    fn decoding_does_not_copy_the_body() {
        let mut bytes = Vec::new();
        Batch::new(vec![array_of([Some(7_i64)])], 1).encode_into(&mut bytes).unwrap();
        let stream = bytes.as_ptr_range();
        let values = decode_batch(bytes).unwrap().column(0).to_data();
        assert!(stream.contains(&values.buffers()[0].as_ptr()));
    }
}

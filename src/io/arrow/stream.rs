//! The stream form, decoded as it arrives: whole batches, in order, from input that cannot seek.

use std::io::{self, Read};
use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::compute::concat;
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;

use super::column::{Body, Columns};
use super::message::{
    IpcSchema, MAGIC, Message, cannot_open, damaged, is_arrow, not_arrow, read_exactly, read_up_to,
};
use crate::{Error, Result};

/// The batches of Arrow IPC data in a pipe. Nothing follows an error.
pub(in crate::io) struct IpcStream {
    schema: SchemaRef,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
}

impl IpcStream {
    /// Reads the schema from `reader`, and not a byte more. Errors name it as `path`.
    pub fn open(mut reader: Box<dyn Read + Send>, path: &str) -> Result<Self> {
        let failed = |cause| cannot_open(path, cause);
        let head = read_up_to(&mut reader, MAGIC.len()).map_err(failed)?;
        if !is_arrow(&head) {
            return Err(failed(not_arrow(&head)));
        }
        let mut reader = io::Cursor::new(head).chain(reader);
        let schema = Message::read_schema(&mut reader).map_err(failed)?;
        let arrow = schema.arrow.clone();
        let path = path.to_owned();
        let mut decoder = StreamDecoder::new(schema);
        let batches = (1_u64..).map_while(move |number| {
            let failed = |cause| Error::file(&path, format!("batch {number}: {cause}"));
            decoder.next_batch(&mut reader).map_err(failed).transpose()
        });
        Ok(Self { schema: arrow, batches: Box::new(batches) })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }
}

impl Iterator for IpcStream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.batches.next();
        if !matches!(next, Some(Ok(_))) {
            self.batches = Box::new(std::iter::empty());
        }
        next
    }
}

pub(super) struct StreamDecoder {
    pub schema: IpcSchema,
    dictionaries: HashMap<i64, ArrayRef>,
}

impl StreamDecoder {
    pub fn new(schema: IpcSchema) -> Self {
        Self { schema, dictionaries: HashMap::default() }
    }

    pub fn has_dictionaries(&self) -> bool {
        !self.dictionaries.is_empty()
    }

    /// Reads up to and including the next batch, applying the dictionaries on the way.
    fn next_batch(&mut self, reader: &mut dyn Read) -> io::Result<Option<RecordBatch>> {
        while let Some(message) = Message::read_data(reader, &self.schema)? {
            let bytes = Buffer::from_vec(read_exactly(reader, message.body_length())?);
            if let Some(batch) = self.apply(message, bytes)? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// The batch of a message with the body `bytes`, if it has one.
    pub fn apply(&mut self, message: Message, bytes: Buffer) -> io::Result<Option<RecordBatch>> {
        let body = HeldBody { bytes, dictionaries: &self.dictionaries };
        match message {
            Message::Batch(header) => {
                let schema = &self.schema.arrow;
                let batch = Columns::locate(header, schema.fields())?;
                let columns = (0..schema.fields().len()).map(|index| batch.decode(index, &body));
                let columns = columns.collect::<io::Result<_>>()?;
                let options = RecordBatchOptions::new().with_row_count(Some(batch.rows()));
                let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options);
                return batch.map(Some).map_err(damaged);
            }
            Message::Dictionary { id, is_delta, values } => {
                let new = Columns::locate(values, self.schema.dictionary(id)?)?.decode(0, &body)?;
                let values = match self.dictionaries.get(&id) {
                    Some(old) if is_delta => concat(&[old, &new]).map_err(damaged)?,
                    _ => new,
                };
                self.dictionaries.insert(id, values);
            }
            Message::Schema(_) | Message::End => {}
        }
        Ok(None)
    }
}

/// A body that is all in memory.
struct HeldBody<'a> {
    bytes: Buffer,
    dictionaries: &'a HashMap<i64, ArrayRef>,
}

impl Body for HeldBody<'_> {
    fn bytes(&self, range: Range<usize>) -> io::Result<Buffer> {
        Ok(self.bytes.slice_with_length(range.start, range.len()))
    }

    fn dictionary(&self, id: i64) -> io::Result<Option<ArrayRef>> {
        Ok(self.dictionaries.get(&id).cloned())
    }
}

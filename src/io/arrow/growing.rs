//! An Arrow stream that is followed. Only whole messages are taken.

use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};

use super::message::{Message, cannot_open, damaged, invalid, is_arrow, not_arrow};
use super::stream::StreamDecoder;
use crate::data::interchange::{import_array, import_fields};
use crate::data::{Batch, Field, Type, same_name};
use crate::functions::Environment;
use crate::io::growing::{
    Beginning, FileColumn, GrowingFormat, Records, Request, Rows, Stretch, as_in_table,
};
use crate::plan::{UnsettledList, UnsettledNames};
use crate::{Error, Result};

pub(in crate::io) struct GrowingArrow {
    pub environment: Environment,
}

/// The message that `bytes` start with, its body and its whole length, if it is all there.
fn first_message(bytes: &[u8]) -> io::Result<Option<(Message, &[u8], usize)>> {
    let prefix = if is_arrow(bytes) { 8 } else { 4 };
    let Some(length) = bytes.get(prefix - 4..).and_then(<[u8]>::first_chunk) else {
        return Ok(None);
    };
    let length = usize::try_from(i32::from_le_bytes(*length))
        .map_err(|_| damaged("a length is negative"))?;
    let Some((mut header, rest)) = bytes.split_at_checked(prefix + length) else { return Ok(None) };
    let Some(message) = Message::read(&mut header)? else { return Ok(None) };
    Ok(rest.get(..message.body_length()).map(|body| (message, body, prefix + length + body.len())))
}

impl GrowingFormat for GrowingArrow {
    fn is_text(&self) -> bool {
        false
    }

    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<Beginning>> {
        let is_foreign = head.bytes.len() >= 8 && !is_arrow(head.bytes);
        let first = if is_foreign { Err(not_arrow(head.bytes)) } else { first_message(head.bytes) };
        match first.map_err(|cause| cannot_open(head.path, cause))? {
            Some((Message::Schema(schema), _, length)) => {
                let fields =
                    import_fields(&schema.arrow).map_err(|error| error.within(head.path))?;
                let messages = Messages {
                    unsettled: UnsettledNames::read_schema(&schema.arrow, head.path, &fields),
                    decoder: StreamDecoder::new(schema),
                    fields,
                    environment: self.environment,
                };
                Ok(Beginning::after(length, messages))
            }
            Some(_) => Err(Error::file(head.path, damaged("it does not start with a schema"))),
            None => Ok(None),
        }
    }

    fn longest_record(&self) -> usize {
        i32::MAX as usize
    }
}

struct Messages {
    decoder: StreamDecoder,
    fields: Vec<Field>,
    unsettled: UnsettledList,
    environment: Environment,
}

impl Messages {
    fn column(&self, batch: &RecordBatch, wanted: &Field, path: &str) -> Result<ArrayRef> {
        let Some(place) = self.fields.iter().position(|own| same_name(&own.name, &wanted.name))
        else {
            return Ok(new_null_array(&wanted.ty.storage(), batch.num_rows()));
        };
        let own = &self.fields[place].ty;
        as_in_table(&import_array(batch.column(place), own)?, own, wanted, path, &self.environment)
    }
}

impl Records for Messages {
    /// The schema has said it all.
    fn learn(&mut self, _: &Stretch, _: Option<&Request>) -> Result<bool> {
        Ok(true)
    }

    fn columns(&mut self) -> Vec<FileColumn> {
        let column = |(place, field): (usize, &Field)| FileColumn {
            unsettled: self.unsettled.get(place).cloned().flatten(),
            ..FileColumn::new(field.clone())
        };
        self.fields.iter().enumerate().map(column).collect()
    }

    fn decode(&mut self, text: &Stretch, request: &Request) -> Result<Rows> {
        let mut batches = Vec::new();
        let mut taken = 0;
        let failed = |cause| Error::file(text.path, cause);
        while let Some((message, body, length)) =
            first_message(&text.bytes[taken..]).map_err(failed)?
        {
            if let Message::Schema(next) = &message
                && next.arrow.fields() != self.decoder.schema.arrow.fields()
            {
                return Err(failed(invalid("a second Arrow stream follows, with other columns")));
            }
            if let Some(batch) = self.decoder.apply(message, body.into()).map_err(failed)? {
                let arrays =
                    request.wanted.iter().map(|wanted| self.column(&batch, wanted, text.path));
                batches.push(Batch::new(arrays.collect::<Result<_>>()?, batch.num_rows()));
            }
            taken += length;
        }
        let types: Vec<Type> = request.wanted.iter().map(|wanted| wanted.ty.clone()).collect();
        Ok(Rows::new(Batch::concat(&batches, &types)?, taken))
    }

    fn needs_its_past(&self) -> bool {
        self.decoder.has_dictionaries()
    }
}

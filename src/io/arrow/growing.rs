//! An Arrow stream that is followed. Only whole messages are taken.

use std::io;
use std::sync::Arc;

use arrow::array::new_null_array;

use super::message::{Message, cannot_open, damaged, invalid, is_arrow, not_arrow};
use super::stream::StreamDecoder;
use crate::data::interchange::{import_array, import_fields};
use crate::data::{Batch, Field, Type, same_name};
use crate::io::growing::{GrowingFormat, Records, Stretch};
use crate::{Error, Result};

pub(in crate::io) struct GrowingArrow(pub Vec<Field>);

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

/// The decoder for the stream that `head` starts, its columns, and the length of its schema.
fn schema_of(head: &Stretch) -> Result<Option<(StreamDecoder, Vec<Field>, usize)>> {
    let is_foreign = head.bytes.len() >= 8 && !is_arrow(head.bytes);
    let first = if is_foreign { Err(not_arrow(head.bytes)) } else { first_message(head.bytes) };
    match first.map_err(|cause| cannot_open(head.path, cause))? {
        Some((Message::Schema(schema), _, length)) => {
            let fields = import_fields(&schema.arrow).map_err(|error| error.within(head.path))?;
            Ok(Some((StreamDecoder::new(schema), fields, length)))
        }
        Some(_) => Err(Error::file(head.path, damaged("it does not start with a schema"))),
        None => Ok(None),
    }
}

impl GrowingArrow {
    pub fn detect(sample: &Stretch) -> Result<Option<Self>> {
        Ok(schema_of(sample)?.map(|(_, fields, _)| Self(fields)))
    }
}

impl GrowingFormat for GrowingArrow {
    fn is_text(&self) -> bool {
        false
    }

    fn fields(&self) -> &[Field] {
        &self.0
    }

    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<(usize, Box<dyn Records>)>> {
        let Some((decoder, fields, length)) = schema_of(head)? else { return Ok(None) };
        let place =
            |wanted: &Field| match fields.iter().position(|own| same_name(&own.name, &wanted.name))
            {
                Some(own) if fields[own].ty != wanted.ty => {
                    let Field { name, ty } = &fields[own];
                    let first = &wanted.ty;
                    Err(Error::file(
                        head.path,
                        format!("column `{name}` is {ty}, but {first} in the first file"),
                    ))
                }
                place => Ok(place),
            };
        let places = if fields == self.0 {
            (0..fields.len()).map(Some).collect()
        } else {
            self.0.iter().map(place).collect::<Result<_>>()?
        };
        Ok(Some((length, Box::new(Messages { decoder, fields: self.0.clone(), places }))))
    }

    fn longest_record(&self) -> usize {
        i32::MAX as usize
    }
}

struct Messages {
    decoder: StreamDecoder,
    /// Those of the table, and where this stream has each.
    fields: Vec<Field>,
    places: Vec<Option<usize>>,
}

impl Records for Messages {
    fn decode(&mut self, text: &Stretch, columns: &[usize]) -> Result<(Batch, usize)> {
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
                let arrays = columns.iter().map(|&column| match self.places[column] {
                    Some(place) => import_array(batch.column(place), &self.fields[column].ty),
                    None => Ok(new_null_array(&self.fields[column].ty.storage(), batch.num_rows())),
                });
                batches.push(Batch::new(arrays.collect::<Result<_>>()?, batch.num_rows()));
            }
            taken += length;
        }
        let types: Vec<Type> =
            columns.iter().map(|&column| self.fields[column].ty.clone()).collect();
        Ok((Batch::concat(&batches, &types)?, taken))
    }

    fn needs_its_past(&self) -> bool {
        self.decoder.has_dictionaries()
    }
}

//! Arrow output for COPY, in either form. Any thread encodes and compresses a record batch, and the
//! footer of the file form lists where they were put.

use std::io::{self, Write};

use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::convert::IpcSchemaEncoder;
use arrow::ipc::writer::{
    DictionaryTracker, EncodedData, IpcDataGenerator, IpcWriteContext, IpcWriteOptions,
    write_message,
};
use arrow::ipc::{Block, CompressionType, FooterBuilder, MetadataVersion};

use super::message::MAGIC;
use crate::Result;
use crate::data::interchange::{export_batch, export_schema};
use crate::data::{Batch, Field, check_ipc_depth};
use crate::functions::Environment;
use crate::io::encoding::Encoding;
use crate::plan::UnsettledNames;

/// The magic word is padded so that buffers are aligned as Arrow advises.
const ALIGNMENT: usize = 64;
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

pub(in crate::io) struct IpcEncoding {
    fields: Vec<Field>,
    schema: SchemaRef,
    is_stream: bool,
    options: IpcWriteOptions,
}

/// What is written of a file so far.
pub(in crate::io) struct Written {
    length: usize,
    batches: Vec<Block>,
}

impl IpcEncoding {
    pub fn new(
        fields: &[Field],
        unsettled: &UnsettledNames,
        environment: &Environment,
        is_stream: bool,
        compression: Option<CompressionType>,
    ) -> Result<Self> {
        let options = IpcWriteOptions::default().try_with_compression(compression)?;
        let schema = unsettled.mark(export_schema(fields, environment.time_zone.name()));
        check_ipc_depth(&schema)?;
        Ok(Self { fields: fields.to_vec(), schema, is_stream, options })
    }

    fn write(
        &self,
        message: EncodedData,
        file: &mut Written,
        out: &mut dyn Write,
    ) -> io::Result<Block> {
        let (header, body) =
            write_message(out, message, &self.options).map_err(|error| match error {
                ArrowError::IoError(_, cause) => cause,
                other => io::Error::other(other),
            })?;
        let block = Block::new(file.length as i64, header as i32, body as i64);
        file.length += header + body;
        Ok(block)
    }
}

impl Encoding for IpcEncoding {
    type Piece = EncodedData;
    type File = Written;

    fn encode(&self, rows: &[Batch]) -> Result<EncodedData> {
        let types: Vec<_> = self.fields.iter().map(|field| field.ty.clone()).collect();
        // Arrow writes whole buffers, and those may hold the text of rows that are not ours.
        let batch = Batch::concat(rows, &types)?.compact();
        let batch = export_batch(&batch, &self.fields, &self.schema)?;
        let (_no_dictionaries, message) = IpcDataGenerator::default().encode(
            &batch,
            &mut DictionaryTracker::new(false),
            &self.options,
            &mut IpcWriteContext::default(),
        )?;
        Ok(message)
    }

    fn begin(&self, out: &mut dyn Write) -> io::Result<Written> {
        let mut file = Written { length: 0, batches: Vec::new() };
        if !self.is_stream {
            out.write_all(MAGIC)?;
            out.write_all(&[0; ALIGNMENT][MAGIC.len()..])?;
            file.length = ALIGNMENT;
        }
        let schema = IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            &self.schema,
            &mut DictionaryTracker::new(false),
            &self.options,
        );
        self.write(schema, &mut file, out)?;
        Ok(file)
    }

    fn append(
        &self,
        file: &mut Written,
        piece: EncodedData,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.write(piece, file, out).map(|block| file.batches.push(block))
    }

    fn end(&self, file: Written, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&END_OF_STREAM)?;
        if self.is_stream {
            return Ok(());
        }
        // The builder's type is inferred: to name it would tie us to Arrow's version of its crate.
        let mut builder = Default::default();
        let schema = IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, &self.schema);
        let dictionaries = builder.create_vector::<Block>(&[]);
        let batches = builder.create_vector(&file.batches);
        let mut footer = FooterBuilder::new(&mut builder);
        footer.add_version(MetadataVersion::V5);
        footer.add_schema(schema);
        footer.add_dictionaries(dictionaries);
        footer.add_recordBatches(batches);
        let footer = footer.finish();
        builder.finish(footer, None);
        let footer = builder.finished_data();
        out.write_all(&[footer, &(footer.len() as i32).to_le_bytes(), MAGIC].concat())
    }
}

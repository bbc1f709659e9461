//! Message headers: reads them from a byte source, and checks what they claim.
//!
//! A length in a header is never trusted with an allocation: memory grows as bytes arrive.

use std::fmt::Display;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use arrow::ipc::{self, CompressionType, MetadataVersion};
use foldhash::HashMap;

pub(in crate::io) use crate::data::interchange::children;
use crate::data::too_deep_for_ipc;
use crate::{Error, ErrorKind};

/// What the file form starts and ends with.
pub(super) const MAGIC: &[u8] = b"ARROW1";

/// What each message starts with, unless it was written before Arrow 0.15.
const CONTINUATION: [u8; 4] = [0xff; 4];

/// The most memory that is allocated for a length in a header, before the bytes have arrived.
pub(super) const TRUSTED_BYTES: usize = 64 << 20;

/// Whether `head`, the first 6 or more bytes of some input, starts either form of Arrow IPC.
pub(in crate::io) fn is_arrow(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(&CONTINUATION)
}

pub(super) fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

pub(super) fn damaged(cause: impl Display) -> io::Error {
    // The flatbuffer verifier appends a trace of many lines.
    invalid(format!("damaged Arrow data: {}", cause.to_string().lines().next().unwrap_or_default()))
}

/// The error for metadata that Arrow's verifier refuses.
pub(super) fn unverified(cause: impl Display) -> io::Error {
    // The type of `cause` is from a crate that Arrow does not export, so only its text can be read.
    let is_too_deep = cause.to_string().contains("depth limit");
    if is_too_deep { io::Error::other(too_deep_for_ipc()) } else { damaged(cause) }
}

/// The error for a schema that cannot be read from `path`. A limit keeps its kind.
pub(super) fn cannot_open(path: &str, cause: io::Error) -> Error {
    match cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        Some(limit) if limit.kind() == ErrorKind::Limit => {
            limit.clone().within(path).about_file(path)
        }
        _ => Error::file(path, cause),
    }
}

pub(super) fn truncated() -> io::Error {
    invalid("the Arrow data ends too early; it may have been cut short")
}

pub(super) fn not_arrow(head: &[u8]) -> io::Error {
    invalid(match head {
        [] => "it is empty, and so not Arrow data",
        [b'F', b'E', b'A', b'1', ..] => "Feather version 1 is not supported",
        _ => "it is not an Arrow IPC file or stream",
    })
}

/// A count or an offset from a header.
pub(super) fn non_negative<T: TryFrom<i64>>(number: impl Into<i64>) -> io::Result<T> {
    let number = number.into();
    T::try_from(number).map_err(|_| damaged(format!("a header gives the length {number}")))
}

/// A number of values. It is capped as the format advises, since some layouts take no bytes.
fn value_count(number: i64) -> io::Result<usize> {
    if number > i32::MAX.into() {
        return Err(invalid(format!("a batch claims {number} values; the limit is {}", i32::MAX)));
    }
    non_negative(number)
}

/// The next `length` bytes, or all that are left if that is fewer.
pub(super) fn read_up_to(reader: &mut dyn Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(TRUSTED_BYTES));
    reader.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn read_exactly(reader: &mut dyn Read, length: usize) -> io::Result<Vec<u8>> {
    let bytes = read_up_to(reader, length)?;
    if bytes.len() == length { Ok(bytes) } else { Err(truncated()) }
}

/// The header of a message. The body follows it in the input.
pub(super) enum Message {
    Schema(IpcSchema),
    Dictionary {
        id: i64,
        is_delta: bool,
        values: BatchHeader,
    },
    Batch(BatchHeader),
    /// The marker that closes a stream.
    End,
}

impl Message {
    /// Reads a header, or gives `None` if the input ends just before one.
    pub fn read(reader: &mut dyn Read) -> io::Result<Option<Self>> {
        let mut word = read_up_to(reader, 4)?;
        if word.is_empty() {
            return Ok(None);
        } else if word == CONTINUATION {
            word = read_up_to(reader, 4)?;
        }
        let length = i32::from_le_bytes(word.try_into().map_err(|_| truncated())?);
        match non_negative(length)? {
            0 => Ok(Some(Self::End)),
            length => Self::parse(&read_exactly(reader, length)?).map(Some),
        }
    }

    /// Reads the first message of a stream.
    pub fn read_schema(reader: &mut dyn Read) -> io::Result<IpcSchema> {
        match Self::read(reader)? {
            Some(Self::Schema(schema)) => Ok(schema),
            _ => Err(damaged("it does not start with a schema")),
        }
    }

    /// Reads the next dictionary or batch of a stream with this `schema`, or `None` at its end.
    /// Streams that were put end to end read as one, if their schemas agree.
    pub fn read_data(reader: &mut dyn Read, schema: &IpcSchema) -> io::Result<Option<Self>> {
        loop {
            match Self::read(reader)? {
                Some(Self::End) => {}
                Some(Self::Schema(_)) => return Err(damaged("a schema stands among the batches")),
                data => return Ok(data),
            }
            match Self::read(reader) {
                Ok(None) => return Ok(None),
                Ok(Some(Self::Schema(next))) if next.arrow.fields() == schema.arrow.fields() => {}
                Ok(Some(Self::Schema(_))) => {
                    return Err(invalid("a second Arrow stream follows, with other columns"));
                }
                _ => return Err(damaged("more bytes follow the end of the stream")),
            }
        }
    }

    pub fn body_length(&self) -> usize {
        match self {
            Self::Dictionary { values: header, .. } | Self::Batch(header) => header.body_length,
            Self::Schema(_) | Self::End => 0,
        }
    }

    fn parse(bytes: &[u8]) -> io::Result<Self> {
        let message = ipc::root_as_message(bytes).map_err(unverified)?;
        if message.version() < MetadataVersion::V4 {
            return Err(invalid("Arrow data from before version 0.8 is not supported"));
        }
        if let Some(schema) = message.header_as_schema() {
            Ok(Self::Schema(IpcSchema::parse(schema)?))
        } else if let Some(batch) = message.header_as_record_batch() {
            Ok(Self::Batch(BatchHeader::parse(batch, message)?))
        } else if let Some(dictionary) = message.header_as_dictionary_batch() {
            let values = dictionary.data().ok_or_else(|| damaged("a dictionary has no values"))?;
            let values = BatchHeader::parse(values, message)?;
            Ok(Self::Dictionary { id: dictionary.id(), is_delta: dictionary.isDelta(), values })
        } else {
            Err(damaged("a message is not a schema, a dictionary or a batch"))
        }
    }
}

/// A schema whose types have been checked, so that arrays can be built for them.
pub(super) struct IpcSchema {
    /// Every column is nullable, since writers do not enforce that flag.
    pub arrow: SchemaRef,
    /// The values of each dictionary, as the one column of a batch.
    dictionaries: HashMap<i64, Fields>,
}

impl IpcSchema {
    pub fn parse(schema: ipc::Schema<'_>) -> io::Result<Self> {
        if !schema.endianness().equals_to_target_endianness() {
            return Err(invalid("Arrow data in the other byte order is not supported"));
        }
        let Schema { fields, metadata } =
            ipc::convert::try_fb_to_schema(schema).map_err(damaged)?;
        let nullable = fields.iter().map(|field| field.as_ref().clone().with_nullable(true));
        let arrow = Arc::new(Schema::new_with_metadata(nullable.collect::<Fields>(), metadata));
        let mut schema = Self { arrow, dictionaries: HashMap::default() };
        fields.iter().try_for_each(|field| schema.admit(field))?;
        Ok(schema)
    }

    /// Checks the type of `field` at every depth, and notes its dictionaries.
    fn admit(&mut self, field: &FieldRef) -> io::Result<()> {
        let is_sound = match field.data_type() {
            DataType::FixedSizeBinary(size) | DataType::FixedSizeList(_, size) => *size >= 0,
            DataType::Map(entries, _) => {
                matches!(entries.data_type(), DataType::Struct(pair) if pair.len() == 2)
            }
            DataType::Dictionary(_, values) => {
                let values = Arc::new(arrow::datatypes::Field::new("", (**values).clone(), true));
                self.admit(&values)?;
                // Fields that share a dictionary must agree on the type of its values.
                let entry = self.dictionaries.entry(dictionary_id(field));
                let known = entry.or_insert_with(|| [values.clone()].into());
                known[0] == values
            }
            _ => true,
        };
        if !is_sound {
            return Err(damaged(format!("the type {} is malformed", field.data_type())));
        }
        children(field.data_type()).into_iter().try_for_each(|child| self.admit(child))
    }

    /// The one column that the messages of dictionary `id` have.
    pub fn dictionary(&self, id: i64) -> io::Result<&Fields> {
        self.dictionaries.get(&id).ok_or_else(|| damaged(format!("no column uses dictionary {id}")))
    }
}

#[expect(deprecated, reason = "Arrow offers no other way to learn the id that it parsed")]
pub(super) fn dictionary_id(field: &FieldRef) -> i64 {
    field.dict_id().unwrap_or_default()
}

/// The size of one array of a batch.
pub(super) struct Node {
    pub length: usize,
    pub null_count: usize,
}

/// What a batch holds. Its lists follow the schema's fields, depth first.
pub(super) struct BatchHeader {
    pub rows: usize,
    pub nodes: Vec<Node>,
    /// Where each buffer is in the body. All are within it.
    pub buffers: Vec<Range<usize>>,
    /// How many data buffers each array of views has.
    pub view_buffer_counts: Vec<usize>,
    pub compression: Option<CompressionType>,
    pub version: MetadataVersion,
    pub body_length: usize,
}

impl BatchHeader {
    fn parse(batch: ipc::RecordBatch<'_>, message: ipc::Message<'_>) -> io::Result<Self> {
        let body_length = non_negative(message.bodyLength())?;
        let node = |node: &ipc::FieldNode| {
            let null_count = non_negative(node.null_count())?;
            Ok(Node { length: value_count(node.length())?, null_count })
        };
        let buffer = |buffer: &ipc::Buffer| {
            let start: usize = non_negative(buffer.offset())?;
            let end = start.saturating_add(non_negative(buffer.length())?);
            if end > body_length {
                return Err(damaged("a buffer lies outside its batch"));
            }
            Ok(start..end)
        };
        let counts = batch.variadicBufferCounts().into_iter().flatten();
        Ok(Self {
            rows: value_count(batch.length())?,
            nodes: batch.nodes().into_iter().flatten().map(node).collect::<io::Result<_>>()?,
            buffers: batch.buffers().into_iter().flatten().map(buffer).collect::<Result<_, _>>()?,
            view_buffer_counts: counts.map(value_count).collect::<io::Result<_>>()?,
            compression: batch.compression().map(|compression| compression.codec()),
            version: message.version(),
            body_length,
        })
    }
}

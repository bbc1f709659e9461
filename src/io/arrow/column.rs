//! Builds one column of a batch, fetching only that column's buffers and validating all of them.

use std::io;
use std::ops::Range;

use arrow::array::{
    Array, ArrayData, ArrayDataBuilder, ArrayRef, BinaryViewArray, BufferSpec, MAX_INLINE_VIEW_LEN,
    OffsetSizeTrait, layout, make_array, new_empty_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::{DataType, FieldRef, Fields};
use arrow::ipc::MetadataVersion;

use super::compression::decompress;
use super::message::{BatchHeader, Node, children, damaged, dictionary_id};

/// Where the content of a batch comes from.
pub(super) trait Body {
    /// The bytes at `range`, which lies within the body.
    fn bytes(&self, range: Range<usize>) -> io::Result<Buffer>;

    /// The values of dictionary `id` for this batch, if any were sent.
    fn dictionary(&self, id: i64) -> io::Result<Option<ArrayRef>>;
}

/// An index into each of the lists of a [`BatchHeader`].
#[derive(Clone, Copy, Default)]
struct Position {
    node: usize,
    buffer: usize,
    view_array: usize,
}

/// The parts of a header that describe one array, without its children.
struct Entry<'a> {
    node: &'a Node,
    validity: Option<&'a Range<usize>>,
    buffers: &'a [Range<usize>],
}

impl Position {
    /// Steps over one array of type `data_type`, to its first child or else the next array.
    fn advance<'a>(&mut self, header: &'a BatchHeader, data_type: &DataType) -> Option<Entry<'a>> {
        let layout = layout(data_type);
        // Before version 5 of the format, unions had a validity buffer too.
        let has_old_validity = header.version < MetadataVersion::V5 && *data_type != DataType::Null;
        let has_validity = layout.can_contain_null_mask || has_old_validity;
        let mut count = usize::from(has_validity) + layout.buffers.len();
        if layout.variadic {
            count += header.view_buffer_counts.get(self.view_array)?;
            self.view_array += 1;
        }
        let node = header.nodes.get(self.node)?;
        let own_buffers = header.buffers[self.buffer..].get(..count)?;
        let (validity, buffers) = own_buffers.split_at(has_validity.into());
        self.node += 1;
        self.buffer += count;
        Some(Entry { node, validity: validity.first(), buffers })
    }

    /// Steps over an array and all its children.
    fn skip(&mut self, header: &BatchHeader, data_type: &DataType) -> Option<()> {
        self.advance(header, data_type)?;
        children(data_type).into_iter().try_for_each(|child| self.skip(header, child.data_type()))
    }
}

/// A batch whose columns have been found in its header, and can be decoded in any order.
pub(super) struct Columns {
    header: BatchHeader,
    fields: Fields,
    starts: Vec<Position>,
}

impl Columns {
    pub fn locate(header: BatchHeader, fields: &Fields) -> io::Result<Self> {
        let mut position = Position::default();
        let mut starts = Vec::with_capacity(fields.len());
        for field in fields {
            let start = position;
            position.skip(&header, field.data_type()).ok_or_else(unlike_schema)?;
            if header.nodes[start.node].length != header.rows {
                return Err(damaged("the columns of a batch differ in length"));
            }
            starts.push(start);
        }
        if position.node != header.nodes.len() || position.buffer != header.buffers.len() {
            return Err(unlike_schema());
        }
        Ok(Self { header, fields: fields.clone(), starts })
    }

    pub fn rows(&self) -> usize {
        self.header.rows
    }

    pub fn decode(&self, index: usize, body: &dyn Body) -> io::Result<ArrayRef> {
        let mut decoder = Decoder { header: &self.header, body, position: self.starts[index] };
        decoder.array(&self.fields[index]).map(make_array)
    }
}

fn unlike_schema() -> io::Error {
    damaged("a batch does not match the schema")
}

struct Decoder<'a> {
    header: &'a BatchHeader,
    body: &'a dyn Body,
    position: Position,
}

impl Decoder<'_> {
    fn array(&mut self, field: &FieldRef) -> io::Result<ArrayData> {
        let data_type = field.data_type();
        let entry = self.position.advance(self.header, data_type).ok_or_else(unlike_schema)?;
        let mut buffers =
            entry.buffers.iter().map(|range| self.buffer(range)).collect::<io::Result<Vec<_>>>()?;
        for (buffer, spec) in buffers.iter_mut().zip(layout(data_type).buffers) {
            if let BufferSpec::FixedWidth { byte_width, alignment } = spec {
                *buffer = whole_values(buffer, byte_width, alignment);
            }
        }
        let nulls = self.nulls(&entry)?;
        let child_data = match data_type {
            DataType::Dictionary(_, values) => {
                // A column with only NULLs so far need not have been given a dictionary.
                let sent = self.body.dictionary(dictionary_id(field))?;
                vec![sent.unwrap_or_else(|| new_empty_array(values)).to_data()]
            }
            _ => children(data_type)
                .into_iter()
                .map(|child| self.array(child))
                .collect::<io::Result<_>>()?,
        };
        let is_checked = is_valid_text(data_type, entry.node.length, &buffers);
        let builder = ArrayDataBuilder::new(data_type.clone()).len(entry.node.length);
        let builder = builder.nulls(nulls).buffers(buffers).child_data(child_data);
        // SAFETY: validation is skipped only for text whose buffers `is_valid_text` has checked.
        // They are aligned by `whole_values`, and `nulls` has the length of the array.
        unsafe { builder.skip_validation(is_checked) }.build().map_err(damaged)
    }

    fn buffer(&self, range: &Range<usize>) -> io::Result<Buffer> {
        if range.is_empty() {
            return Ok(Buffer::default());
        }
        let bytes = self.body.bytes(range.clone())?;
        match self.header.compression {
            Some(codec) => decompress(&bytes, codec),
            None => Ok(bytes),
        }
    }

    fn nulls(&self, entry: &Entry<'_>) -> io::Result<Option<NullBuffer>> {
        let Node { length, null_count } = *entry.node;
        let Some(validity) = entry.validity.filter(|_| null_count > 0) else { return Ok(None) };
        let bits = self.buffer(validity)?;
        let is_whole = bits.len() >= length.div_ceil(8);
        match is_whole.then(|| NullBuffer::new(BooleanBuffer::new(bits, 0, length))) {
            Some(nulls) if nulls.null_count() == null_count => Ok(Some(nulls)),
            _ => Err(damaged("the NULLs of a column do not match their count")),
        }
    }
}

/// `buffer` without a last partial value, and copied if it is not aligned.
fn whole_values(buffer: &Buffer, width: usize, alignment: usize) -> Buffer {
    let length = buffer.len() - buffer.len().checked_rem(width).unwrap_or(0);
    if buffer.as_ptr().align_offset(alignment) == 0 {
        buffer.slice_with_length(0, length)
    } else {
        Buffer::from_slice_ref(&buffer[..length])
    }
}

/// Whether these are the buffers of `length` valid strings. Arrow's own check goes value by value
/// and costs more than the read; this one takes whole buffers, and leaves any doubt to Arrow.
fn is_valid_text(data_type: &DataType, length: usize, buffers: &[Buffer]) -> bool {
    match (data_type, buffers) {
        (DataType::Utf8, [offsets, bytes]) => cuts_text::<i32>(offsets.typed_data(), length, bytes),
        (DataType::LargeUtf8, [offsets, bytes]) => {
            cuts_text::<i64>(offsets.typed_data(), length, bytes)
        }
        (DataType::Utf8View, [views, data @ ..]) => {
            views.len() / size_of::<u128>() >= length && are_ascii_views(views, data)
        }
        _ => false,
    }
}

/// Whether `offsets` cut `bytes` into `length` strings of valid UTF-8.
fn cuts_text<O: OffsetSizeTrait>(offsets: &[O], length: usize, bytes: &[u8]) -> bool {
    let Some(offsets) = offsets.get(..=length) else { return false };
    let ends = offsets[0].to_usize().zip(offsets[length].to_usize());
    let Some(text) = ends.and_then(|(first, last)| bytes.get(first..last)) else { return false };
    // A fold with no early exit, so that it is vectorised.
    let ascend = offsets.iter().zip(&offsets[1..]).fold(true, |so_far, (a, b)| so_far & (a <= b));
    let cut_between_characters = |text: &str| {
        offsets.iter().all(|&offset| text.is_char_boundary((offset - offsets[0]).as_usize()))
    };
    ascend
        && (text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok_and(cut_between_characters))
}

fn are_ascii_views(views: &Buffer, data: &[Buffer]) -> bool {
    const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);
    let is_ascii = |&view: &u128| view as u32 > MAX_INLINE_VIEW_LEN || view & HIGH_BITS == 0;
    data.iter().all(|bytes| bytes.is_ascii())
        && views.typed_data().iter().all(is_ascii)
        && BinaryViewArray::try_new(views.clone().into(), data.to_vec(), None).is_ok()
}

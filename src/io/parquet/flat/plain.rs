//! Parquet's PLAIN encoding: values one after another, and text after its length.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, StringViewArray, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, StringViewType};
use parquet::basic::Type as Stored;
use parquet::errors::Result;

use super::runs::ends_early;
use crate::data::interchange::view_at;
use crate::data::view_array;
use crate::io::parquet::stored::damaged;

const LENGTH_BYTES: usize = 4;

/// The Arrow type that has a column's values as they are stored, if this module can read them.
pub(super) fn type_as_stored(decoded: &DataType, stored: Stored) -> Option<DataType> {
    use DataType::*;
    Some(match (decoded, stored) {
        (Int32 | UInt32 | Date32, Stored::INT32)
        | (Int64 | UInt64 | Timestamp(..), Stored::INT64)
        | (Float32, Stored::FLOAT)
        | (Float64, Stored::DOUBLE)
        | (Utf8View, Stored::BYTE_ARRAY) => decoded.clone(),
        (&Decimal128(precision @ ..=9, scale), Stored::INT32) => Decimal32(precision, scale),
        (&Decimal128(precision @ ..=18, scale), Stored::INT64) => Decimal64(precision, scale),
        _ => return None,
    })
}

/// Takes `count` values off the start of `bytes`. Numbers are copied only if they are not aligned.
pub(super) fn read(bytes: &mut Buffer, count: usize, ty: &DataType) -> Result<ArrayRef> {
    let width = match ty {
        DataType::FixedSizeBinary(width) => usize::try_from(*width).ok(),
        _ => ty.primitive_width(),
    };
    let Some(width) = width else { return read_text(bytes, count) };
    let length = count.checked_mul(width).filter(|length| *length <= bytes.len());
    let values = bytes.slice_with_length(0, length.ok_or_else(ends_early)?);
    bytes.advance(values.len());
    let data = ArrayData::builder(ty.clone()).len(count).add_buffer(values).align_buffers(true);
    Ok(make_array(data.build()?))
}

fn read_text(bytes: &mut Buffer, count: usize) -> Result<ArrayRef> {
    let text = bytes.as_slice();
    let mut at = 0;
    let mut longest = 0;
    if count > text.len() / LENGTH_BYTES {
        return Err(ends_early());
    }
    let mut views = vec![0; count];
    for view in &mut views {
        let length = u32::from_le_bytes(*text[at..].first_chunk().ok_or_else(ends_early)?) as usize;
        let start = at + LENGTH_BYTES;
        at = start.checked_add(length).filter(|end| *end <= text.len()).ok_or_else(ends_early)?;
        *view = view_at(text, start, length);
        longest = longest.max(length);
    }
    let is_utf8 = longest < 0x80 && simdutf8::basic::from_utf8(&text[..at]).is_ok();
    let buffers = vec![bytes.slice_with_length(0, at)];
    bytes.advance(at);
    if !is_utf8 {
        let checked = StringViewArray::try_new(views.into(), buffers, None);
        return Ok(Arc::new(checked.map_err(|_| damaged("a text is not UTF-8"))?));
    }
    // SAFETY: each view lies within the buffer. That is UTF-8 as a whole, and the lengths between
    // the values are ASCII bytes, so no character is split.
    Ok(Arc::new(unsafe { view_array::<StringViewType>(views.into(), buffers.into(), None) }))
}

//! Parquet's PLAIN encoding: values one after another, and text after its length.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, StringViewType};
use parquet::basic::Type as Stored;
use parquet::errors::Result;

use super::page_bytes::PageBytes;
use super::runs::ends_early;
use crate::data::interchange::view_at;
use crate::data::view_array;
use crate::io::parquet::stored::damaged;

const LENGTH_BYTES: usize = 4;

/// The Arrow type that is nearest to a column's values as they are stored, if this module can read
/// them.
pub(super) fn type_as_stored(decoded: &DataType, stored: Stored) -> Option<DataType> {
    use DataType::*;
    Some(match (decoded, stored) {
        (Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32 | Date32, Stored::INT32)
        | (Int64 | UInt64 | Timestamp(..), Stored::INT64)
        | (Float32, Stored::FLOAT)
        | (Float64, Stored::DOUBLE)
        | (Utf8View, Stored::BYTE_ARRAY) => decoded.clone(),
        (&Decimal128(precision @ ..=9, scale), Stored::INT32) => Decimal32(precision, scale),
        (&Decimal128(precision @ ..=18, scale), Stored::INT64) => Decimal64(precision, scale),
        _ => return None,
    })
}

/// How many bytes a value is stored in, unless it is text.
fn width_of(ty: &DataType) -> Option<usize> {
    match ty {
        DataType::FixedSizeBinary(width) => usize::try_from(*width).ok(),
        _ => ty.primitive_width().map(|width| width.max(size_of::<i32>())),
    }
}

/// Takes `count` values off the start of `bytes`. Numbers are copied only if they are not aligned,
/// or are narrower than they are stored.
pub(super) fn read(bytes: &mut PageBytes, count: usize, ty: &DataType) -> Result<ArrayRef> {
    let Some(width) = width_of(ty) else { return read_text(bytes, count) };
    let mut values = bytes.take(count.checked_mul(width).ok_or_else(ends_early)?)?;
    let words = values.as_chunks::<4>().0.iter().map(|word| u32::from_le_bytes(*word));
    match ty.primitive_width() {
        Some(1) => values = Vec::from_iter(words.map(|word| word as u8)).into(),
        Some(2) => values = Vec::from_iter(words.map(|word| word as u16)).into(),
        _ => {}
    }
    let data = ArrayData::builder(ty.clone()).len(count).add_buffer(values).align_buffers(true);
    Ok(make_array(data.build()?))
}

pub(super) fn skip(bytes: &mut PageBytes, mut count: usize, ty: &DataType) -> Result<()> {
    /// So many values at a time keep what is unpacked small.
    const STEP: usize = 1 << 13;
    while count > 0 {
        let step = count.min(STEP);
        match width_of(ty) {
            Some(width) => bytes.take(step * width)?,
            None => take_texts(bytes, step, |_, _, _| {})?,
        };
        count -= step;
    }
    Ok(())
}

/// Takes the bytes of `count` texts. `visit` is given those so far, and the start and the length of
/// each text.
#[inline(always)]
fn take_texts(
    bytes: &mut PageBytes,
    count: usize,
    mut visit: impl FnMut(&[u8], usize, usize),
) -> Result<Buffer> {
    let mut at = 0;
    let mut done = 0;
    loop {
        let text = bytes.ready.as_slice();
        while done < count
            && let Some(length) =
                text[at..].first_chunk().map(|it| u32::from_le_bytes(*it) as usize)
            && length <= text.len() - at - LENGTH_BYTES
        {
            visit(text, at + LENGTH_BYTES, length);
            at += LENGTH_BYTES + length;
            done += 1;
        }
        if done == count {
            return bytes.take(at);
        }
        // The rest are taken to be a little longer than these, so that one more try will do.
        let ready = text.len();
        let expected = (ready / (done + 1) + 1).saturating_mul(count);
        bytes.fill(expected.saturating_add(expected / 8).max(ready + 1))?;
        if bytes.ready.len() == ready {
            return Err(ends_early());
        }
    }
}

fn read_text(bytes: &mut PageBytes, count: usize) -> Result<ArrayRef> {
    if !bytes.fill(count.saturating_mul(LENGTH_BYTES))? {
        return Err(ends_early());
    }
    let mut views = Vec::with_capacity(count);
    let mut longest = 0;
    let text = take_texts(bytes, count, |text, start, length| {
        views.push(view_at(text, start, length));
        longest = longest.max(length);
    })?;
    // The length before a text is ASCII if it is below 128, and then splits no character.
    let is_utf8 = match longest {
        ..0x80 => simdutf8::basic::from_utf8(&text).is_ok(),
        _ => each_is_utf8(&text),
    };
    if !is_utf8 {
        return Err(damaged("a text is not UTF-8"));
    }
    // SAFETY: each view lies within the buffer, and each text was found to be UTF-8.
    Ok(Arc::new(unsafe { view_array::<StringViewType>(views.into(), [text].into(), None) }))
}

/// Whether all the texts in `bytes` are UTF-8. Those between two long ones are checked together.
fn each_is_utf8(bytes: &[u8]) -> bool {
    let is_utf8 = |part: &[u8]| simdutf8::basic::from_utf8(part).is_ok();
    let mut unchecked = 0;
    let mut at = 0;
    while let Some(length) = bytes[at..].first_chunk().map(|it| u32::from_le_bytes(*it) as usize) {
        if length >= 0x80 {
            if !is_utf8(&bytes[unchecked..at]) {
                return false;
            }
            unchecked = at + LENGTH_BYTES;
        }
        at += LENGTH_BYTES + length;
    }
    is_utf8(&bytes[unchecked..])
}

//! Turns text and binary arrays with offsets into arrays of views over the same bytes.

use arrow::array::{Array, GenericByteArray, GenericByteViewArray, MAX_INLINE_VIEW_LEN, make_view};
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType};

use crate::data::view_array;

/// Views of the values of `array`. Only an array that spans over 2 GB is copied.
pub(super) fn views_of<T, V>(array: &GenericByteArray<T>) -> GenericByteViewArray<V>
where
    T: ByteArrayType,
    V: ByteViewType<Native = T::Native>,
{
    let offsets = array.value_offsets();
    let first = offsets[0].as_usize();
    let last = offsets[array.len()].as_usize();
    if last - first > i32::MAX as usize {
        return array.iter().collect();
    }
    let buffer = array.values().slice_with_length(first, last - first);
    let bytes = buffer.as_slice();
    let views = offsets.windows(2).map(|ends| {
        let start = ends[0].as_usize();
        view_at(bytes, start - first, ends[1].as_usize() - start)
    });
    let views = views.collect::<Vec<_>>().into();
    // SAFETY: each view covers exactly one value of `array`, which is valid for the same native
    // type, and points into the only buffer. Checking again would cost more than the conversion.
    unsafe { view_array(views, [buffer].into(), array.nulls().cloned()) }
}

/// The view of `length` bytes at `start` of buffer 0, made with one load of a fixed size.
#[inline(always)]
pub(crate) fn view_at(bytes: &[u8], start: usize, length: usize) -> u128 {
    let Some(head) = bytes[start..].first_chunk().copied().map(u128::from_le_bytes) else {
        return make_view(&bytes[start..start + length], 0, start as u32);
    };
    let content = if length <= MAX_INLINE_VIEW_LEN as usize {
        head & ((1 << (8 * length)) - 1)
    } else {
        u128::from(head as u32) | (start as u128) << 64
    };
    content << 32 | length as u128
}

//! Makes arrays of text and blobs without reading their bytes again.

use std::sync::Arc;

use arrow::array::GenericByteViewArray;
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::ByteViewType;

/// A debug build validates the array, so the tests of each caller also check its safety claim.
///
/// # Safety
/// Each view is laid out as Arrow's, lies within the buffer that it names, and is UTF-8 if `T` is
/// text. `nulls` is as long as `views`.
pub(crate) unsafe fn view_array<T: ByteViewType>(
    views: ScalarBuffer<u128>,
    buffers: Arc<[Buffer]>,
    nulls: Option<NullBuffer>,
) -> GenericByteViewArray<T> {
    if cfg!(debug_assertions) {
        return GenericByteViewArray::new(views, buffers, nulls);
    }
    // SAFETY: the caller has promised all that `new` checks.
    unsafe { GenericByteViewArray::new_unchecked(views, buffers, nulls) }
}

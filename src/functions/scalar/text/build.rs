//! The two ways to build text: by writing it anew, or by pointing at parts of the first argument.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, ByteView, NullBufferBuilder, StringViewArray, StringViewBuilder, make_view,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::StringViewType;

use crate::data::{Storable, Vector, room, view_array};
use crate::functions::Call;
use crate::functions::scalar::is_valid;
use crate::functions::scalar::lists::Offsets;
use crate::{Error, Result};

/// The most bytes that one call writes for a batch.
const MAX_BYTES: usize = 1 << 30;

/// The most bytes that a view holds itself.
const INLINE_BYTES: usize = 12;

/// Refuses a result of this many bytes before it is made, if it would be too large.
pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(Error::limit("a function cannot make more than 1 GiB of text for one batch"));
    }
    room::check(bytes)
}

/// The text that `write` puts in an empty string, for each row that is not NULL in `nulls`.
pub(super) fn write_rows(
    rows: usize,
    nulls: Option<NullBuffer>,
    mut write: impl FnMut(usize, &mut String) -> Result<()>,
) -> Result<ArrayRef> {
    let mut values = StringViewBuilder::with_capacity(rows);
    let mut text = String::new();
    let mut total = 0;
    for row in 0..rows {
        text.clear();
        if is_valid(&nulls, row) {
            write(row, &mut text)?;
        }
        total += text.len();
        check_size(total)?;
        values.append_value(&text);
    }
    Ok(<&str>::finish(values, nulls))
}

/// Writes new text from the first argument. Gives NULL where any argument is.
pub(super) fn rewrite<'a>(
    call: &Call<'a>,
    mut write: impl FnMut(usize, &'a str, &mut String) -> Result<()>,
) -> Result<ArrayRef> {
    let text = call.reader::<&str>(0);
    write_rows(call.rows, call.nulls(), |row, out| write(row, text(row), out))
}

/// Text values that share the buffers of the values they are cut from.
pub(super) struct Parts<'a> {
    vector: &'a Vector,
    source: &'a StringViewArray,
    /// The value that is being cut.
    whole: &'a str,
    whole_view: u128,
    views: Vec<u128>,
    nulls: NullBufferBuilder,
}

impl<'a> Parts<'a> {
    pub fn of(vector: &'a Vector, capacity: usize) -> Self {
        let source = vector.array.as_string_view();
        let views = Vec::with_capacity(capacity);
        Self {
            vector,
            source,
            whole: "",
            whole_view: 0,
            views,
            nulls: NullBufferBuilder::new(capacity),
        }
    }

    /// Moves on to the value at `row`, and returns it.
    #[inline]
    pub fn start(&mut self, row: usize) -> &'a str {
        let index = self.vector.index(row);
        self.whole = self.source.value(index);
        self.whole_view = self.source.views()[index];
        self.whole
    }

    /// Adds `part`, which is a slice of the current value unless it is short enough to be inlined.
    #[inline]
    pub fn push(&mut self, part: &str) {
        let whole = self.whole;
        let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        let rest = whole.as_bytes().get(start..).unwrap_or_default();
        self.views.push(if part.len() > INLINE_BYTES {
            assert!(part.len() <= rest.len(), "the part lies outside its text");
            let view = ByteView::from(self.whole_view);
            make_view(part.as_bytes(), view.buffer_index, view.offset + start as u32)
        } else if let Some(word) = rest.first_chunk() {
            // Loading 16 bytes and masking avoids a branch on the length, which is hard to predict.
            let mask = (1_u128 << (8 * part.len())) - 1;
            (u128::from_le_bytes(*word) & mask) << 32 | part.len() as u128
        } else {
            make_view(part.as_bytes(), 0, 0)
        });
    }

    /// Adds one of any number of parts of the current value. `None` is a NULL.
    #[inline]
    pub fn push_element(&mut self, part: Option<&str>) -> Result<()> {
        match part {
            Some(part) => self.push(part),
            None => self.push_null(),
        }
        room::check(size_of_val(self.views.as_slice()))
    }

    pub fn push_null(&mut self) {
        self.nulls.append_n_non_nulls(self.views.len() - self.nulls.len());
        self.nulls.append_null();
        self.views.push(0);
    }

    pub fn finish(mut self) -> ArrayRef {
        self.nulls.append_n_non_nulls(self.views.len() - self.nulls.len());
        let buffers = self.source.data_buffers().clone();
        let nulls = self.nulls.finish();
        // SAFETY: each view holds a whole `&str`, or points at one that `push` found to lie within
        // a value of `source`, whose buffers these are. Checking again would read all the text.
        Arc::new(unsafe { view_array::<StringViewType>(self.views.into(), buffers, nulls) })
    }
}

/// The slice of the first argument that `cut` returns. Gives NULL where any argument is.
pub(super) fn map_part<'a>(
    call: &Call<'a>,
    cut: impl FnMut(usize, &'a str) -> Result<&'a str>,
) -> Result<ArrayRef> {
    cut_rows(call, call.nulls(), cut)
}

/// As [`map_part`], but gives NULL only for the rows that are NULL in `nulls`.
pub(super) fn cut_rows<'a>(
    call: &Call<'a>,
    nulls: Option<NullBuffer>,
    mut cut: impl FnMut(usize, &'a str) -> Result<&'a str>,
) -> Result<ArrayRef> {
    let mut parts = Parts::of(&call.args[0], call.rows);
    for row in 0..call.rows {
        if is_valid(&nulls, row) {
            let part = cut(row, parts.start(row))?;
            parts.push(part);
        } else {
            parts.push_null();
        }
    }
    Ok(parts.finish())
}

/// A list of the slices of the first argument that `cut` adds, for each row not NULL in `nulls`.
pub(super) fn map_parts<'a>(
    call: &Call<'a>,
    nulls: Option<NullBuffer>,
    mut cut: impl FnMut(usize, &'a str, &mut Parts<'a>) -> Result<()>,
) -> Result<ArrayRef> {
    let mut parts = Parts::of(&call.args[0], call.rows);
    let mut offsets = Offsets::new(call.rows);
    for row in 0..call.rows {
        if is_valid(&nulls, row) {
            cut(row, parts.start(row), &mut parts)?;
        }
        offsets.end_list(parts.views.len())?;
    }
    Ok(offsets.finish(parts.finish(), nulls))
}

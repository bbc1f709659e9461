//! Key columns as a hash table sees them: hashed, stored and compared a column at a time.

use std::ops::Deref;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, ByteView, Decimal128Array,
    Float64Array, Int64Array, MAX_INLINE_VIEW_LEN, StringViewArray, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::take;
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};

use super::{Physical, Type, compact, comparable, concat_arrays};
use crate::Result;

/// Stored strings are copied into blocks of this size, which a view's 32-bit offset can address.
const BLOCK_BYTES: usize = 1 << 24;

const NULL_HASH: u64 = 0x6a09_e667_f3bc_c908;

/// A folded multiply. The constants are fixed, so every process hashes a key alike.
#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    let wide = u128::from(hash ^ word ^ 0xbb67_ae85_84ca_a73b) * 0x9e37_79b9_7f4a_7c15;
    wide as u64 ^ (wide >> 64) as u64
}

#[inline(always)]
fn mix_wide(hash: u64, value: u128) -> u64 {
    mix(mix(hash, value as u64), (value >> 64) as u64)
}

/// `bytes` are too many to stand inside a view.
#[inline]
fn mix_long(hash: u64, bytes: &[u8]) -> u64 {
    let (words, _) = bytes.as_chunks::<8>();
    let last = bytes.last_chunk::<8>().into_iter();
    let mix_word = |hash, word: &[u8; 8]| mix(hash, u64::from_le_bytes(*word));
    words.iter().chain(last).fold(hash.wrapping_add(bytes.len() as u64), mix_word)
}

/// Whether a string view holds its whole value. Two such are equal only if their bits are.
#[inline(always)]
fn is_inline(view: u128) -> bool {
    view as u32 <= MAX_INLINE_VIEW_LEN
}

#[inline(always)]
fn long_bytes<B: Deref<Target = [u8]>>(view: u128, blocks: &[B]) -> &[u8] {
    let ByteView { length, buffer_index, offset, .. } = view.into();
    &blocks[buffer_index as usize][offset as usize..][..length as usize]
}

enum Values {
    Words(ScalarBuffer<i64>),
    Wide(ScalarBuffer<i128>),
    Bytes { views: ScalarBuffer<u128>, blocks: Arc<[Buffer]> },
}

/// One key column of one batch, reduced to values that are equal only if their bits are.
pub(super) struct KeyColumn {
    original: ArrayRef,
    values: Values,
    pub nulls: Option<NullBuffer>,
}

impl KeyColumn {
    pub fn new(array: &ArrayRef) -> Result<Self> {
        let flat = comparable(array)?;
        let bytes = |views: &ScalarBuffer<u128>, blocks: &Arc<[Buffer]>| Values::Bytes {
            views: views.clone(),
            blocks: blocks.clone(),
        };
        let values = match Physical::of(&flat) {
            Physical::Bool => {
                Values::Words(flat.as_boolean().values().iter().map(i64::from).collect())
            }
            Physical::I64 => Values::Words(flat.as_primitive::<Int64Type>().values().clone()),
            Physical::F64 => {
                Values::Words(flat.as_primitive::<Float64Type>().values().inner().clone().into())
            }
            Physical::I128 => Values::Wide(flat.as_primitive::<Decimal128Type>().values().clone()),
            Physical::Text => {
                bytes(flat.as_string_view().views(), flat.as_string_view().data_buffers())
            }
            _ => bytes(flat.as_binary_view().views(), flat.as_binary_view().data_buffers()),
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        Ok(Self { original: array.clone(), values, nulls })
    }

    pub fn words(&self) -> Option<&[i64]> {
        match &self.values {
            Values::Words(words) => Some(words),
            _ => None,
        }
    }

    /// Mixes this column into the hash of each row.
    pub fn hash_into(&self, hashes: &mut [u64]) {
        #[inline(always)]
        fn each<T: Copy>(
            hashes: &mut [u64],
            values: &[T],
            nulls: Option<&NullBuffer>,
            f: impl Fn(u64, T) -> u64,
        ) {
            let rows = hashes.iter_mut().zip(values);
            match nulls {
                None => rows.for_each(|(hash, &value)| *hash = f(*hash, value)),
                Some(nulls) => rows.zip(nulls).for_each(|((hash, &value), is_valid)| {
                    *hash = if is_valid { f(*hash, value) } else { mix(*hash, NULL_HASH) };
                }),
            }
        }
        let nulls = self.nulls.as_ref();
        match &self.values {
            Values::Words(words) => each(hashes, words, nulls, |hash, word| mix(hash, word as u64)),
            Values::Wide(wide) => {
                each(hashes, wide, nulls, |hash, value| mix_wide(hash, value as u128))
            }
            Values::Bytes { views, blocks } => {
                each(hashes, views, nulls, |hash, view| match is_inline(view) {
                    true => mix_wide(hash, view),
                    false => mix_long(hash, long_bytes(view, blocks)),
                })
            }
        }
    }
}

/// The hash of each of `rows` rows.
pub(super) fn hash_keys(columns: &[KeyColumn], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    columns.iter().for_each(|column| column.hash_into(&mut hashes));
    hashes
}

/// A hash of each row of `columns`, equal for rows that SQL groups together.
pub(crate) fn hash_rows(columns: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    let columns = columns.iter().map(KeyColumn::new).collect::<Result<Vec<_>>>()?;
    Ok(hash_keys(&columns, rows))
}

#[derive(Clone)]
enum Stored {
    Words(Vec<i64>),
    Wide(Vec<i128>),
    Bytes { views: Vec<u128>, blocks: Vec<Vec<u8>> },
}

/// One key column of a table: a value for each group.
#[derive(Clone)]
pub(super) struct KeyStore {
    ty: Type,
    values: Stored,
    /// Empty until a NULL is stored.
    is_null: Vec<bool>,
    /// The keys as first seen, for the types that cannot be rebuilt from `values`.
    originals: Option<Vec<ArrayRef>>,
    original_bytes: usize,
}

impl KeyStore {
    pub fn new(ty: &Type) -> Self {
        let physical = ty.physical();
        let values = match physical {
            Physical::Bool | Physical::I64 | Physical::F64 => Stored::Words(Vec::new()),
            Physical::I128 | Physical::Interval => Stored::Wide(Vec::new()),
            _ => Stored::Bytes { views: Vec::new(), blocks: Vec::new() },
        };
        let is_lossy = matches!(physical, Physical::Interval | Physical::List | Physical::Struct);
        Self {
            ty: ty.clone(),
            values,
            is_null: Vec::new(),
            originals: is_lossy.then(Vec::new),
            original_bytes: 0,
        }
    }

    fn len(&self) -> usize {
        match &self.values {
            Stored::Words(words) => words.len(),
            Stored::Wide(wide) => wide.len(),
            Stored::Bytes { views, .. } => views.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        let values = match &self.values {
            Stored::Words(words) => words.capacity() * 8,
            Stored::Wide(wide) => wide.capacity() * 16,
            Stored::Bytes { views, blocks } => {
                views.capacity() * 16 + blocks.iter().map(Vec::capacity).sum::<usize>()
            }
        };
        values + self.is_null.capacity() + self.original_bytes
    }

    /// Stores the given rows of `column` as the next groups.
    pub fn append(&mut self, column: &KeyColumn, rows: &[u32]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let is_null = |row: usize| column.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let indices = rows.iter().map(|&row| row as usize);
        if column.nulls.is_some() || !self.is_null.is_empty() {
            self.is_null.resize(self.len(), false);
            self.is_null.extend(indices.clone().map(is_null));
        }
        match (&mut self.values, &column.values) {
            (Stored::Words(stored), Values::Words(words)) => {
                stored.extend(indices.map(|row| words[row]))
            }
            (Stored::Wide(stored), Values::Wide(wide)) => {
                stored.extend(indices.map(|row| wide[row]))
            }
            (Stored::Bytes { views: stored, blocks: own }, Values::Bytes { views, blocks }) => {
                stored.extend(indices.map(|row| match views[row] {
                    _ if is_null(row) => 0,
                    view if is_inline(view) => view,
                    view => copy_into_block(view, long_bytes(view, blocks), own),
                }));
            }
            _ => unreachable!("a table's keys keep their types"),
        }
        if let Some(originals) = &mut self.originals {
            let taken = compact(&take(&column.original, &UInt32Array::from(rows.to_vec()), None)?);
            self.original_bytes += taken.get_array_memory_size();
            originals.push(taken);
        }
        Ok(())
    }

    /// Calls `differs` with each row whose value is not that of its group. `pairs` are (row, group).
    #[inline]
    pub fn verify(
        &self,
        column: &KeyColumn,
        pairs: impl Iterator<Item = (usize, usize)>,
        mut differs: impl FnMut(usize),
    ) {
        macro_rules! each_pair {
            (|$row:ident, $group:ident| $is_equal:expr) => {
                if column.nulls.is_none() && self.is_null.is_empty() {
                    pairs.filter(|&($row, $group)| !$is_equal).for_each(|(row, _)| differs(row))
                } else {
                    for ($row, $group) in pairs {
                        let row_is_null =
                            column.nulls.as_ref().is_some_and(|nulls| nulls.is_null($row));
                        let group_is_null = self.is_null.get($group) == Some(&true);
                        if row_is_null != group_is_null || !row_is_null && !$is_equal {
                            differs($row);
                        }
                    }
                }
            };
        }
        match (&self.values, &column.values) {
            (Stored::Words(stored), Values::Words(words)) => {
                each_pair!(|row, group| words[row] == stored[group])
            }
            (Stored::Wide(stored), Values::Wide(wide)) => {
                each_pair!(|row, group| wide[row] == stored[group])
            }
            (Stored::Bytes { views: stored, blocks: own }, Values::Bytes { views, blocks }) => {
                each_pair!(|row, group| {
                    let (a, b) = (views[row], stored[group]);
                    // The low half of a long view is the length and the first four bytes.
                    if is_inline(a) {
                        a == b
                    } else {
                        a as u64 == b as u64 && long_bytes(a, blocks) == long_bytes(b, own)
                    }
                })
            }
            _ => unreachable!("a table's keys keep their types"),
        }
    }

    /// The stored keys of a column of words, with `None` for NULL.
    pub fn words(&self) -> impl Iterator<Item = Option<i64>> {
        let words = if let Stored::Words(words) = &self.values { words.as_slice() } else { &[] };
        words
            .iter()
            .enumerate()
            .map(|(group, &word)| (self.is_null.get(group) != Some(&true)).then_some(word))
    }

    pub fn into_array(self) -> Result<ArrayRef> {
        if let Some(originals) = &self.originals {
            return concat_arrays(originals, &self.ty);
        }
        let nulls = (!self.is_null.is_empty())
            .then(|| self.is_null.iter().map(|is_null| !is_null).collect());
        Ok(match (self.values, self.ty.physical()) {
            (Stored::Words(words), Physical::Bool) => Arc::new(BooleanArray::new(
                BooleanBuffer::collect_bool(words.len(), |i| words[i] != 0),
                nulls,
            )),
            (Stored::Words(words), Physical::F64) => {
                Arc::new(Float64Array::new(Buffer::from_vec(words).into(), nulls))
            }
            (Stored::Words(words), _) => Arc::new(Int64Array::new(words.into(), nulls)),
            (Stored::Wide(wide), _) => Arc::new(Decimal128Array::new(wide.into(), nulls)),
            (Stored::Bytes { views, blocks }, physical) => {
                let blocks = blocks.into_iter().map(Buffer::from_vec).collect();
                // SAFETY: each view is inline and copied from a valid array of this type, or points
                // at the copy of its bytes that `copy_into_block` made.
                unsafe {
                    match physical {
                        Physical::Text => {
                            Arc::new(StringViewArray::new_unchecked(views.into(), blocks, nulls))
                        }
                        _ => Arc::new(BinaryViewArray::new_unchecked(views.into(), blocks, nulls)),
                    }
                }
            }
        })
    }
}

/// Appends `bytes` to the last of `blocks`, and returns `view` pointed at the copy.
fn copy_into_block(view: u128, bytes: &[u8], blocks: &mut Vec<Vec<u8>>) -> u128 {
    if blocks.last().is_none_or(|block| block.len() + bytes.len() > BLOCK_BYTES) {
        blocks.push(Vec::new());
    }
    let index = blocks.len() - 1;
    let offset = blocks[index].len();
    blocks[index].extend_from_slice(bytes);
    ByteView::from(view).with_buffer_index(index as u32).with_offset(offset as u32).into()
}

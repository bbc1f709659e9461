//! Key columns as a hash table sees them: hashed and compared a column at a time.

use std::ops::{Deref, RangeInclusive};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ByteView, MAX_INLINE_VIEW_LEN};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};

use crate::Result;
use crate::data::cpu::prefetch;
use crate::data::{Physical, comparable, vectorised};

/// The group of a key that a table does not have.
pub(crate) const NO_GROUP: u32 = u32::MAX;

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

/// For a value that is too long to be inline in its view, and so has at least 8 bytes.
#[inline]
fn mix_long(hash: u64, bytes: &[u8]) -> u64 {
    let (words, _) = bytes.as_chunks::<8>();
    let last = bytes.last_chunk::<8>().into_iter();
    let mix_word = |hash, word: &[u8; 8]| mix(hash, u64::from_le_bytes(*word));
    words.iter().chain(last).fold(hash.wrapping_add(bytes.len() as u64), mix_word)
}

/// Whether a string view holds its whole value. Two such are equal only if their bits are.
#[inline(always)]
pub(super) fn is_inline(view: u128) -> bool {
    view as u32 <= MAX_INLINE_VIEW_LEN
}

#[inline(always)]
pub(super) fn long_bytes<B: Deref<Target = [u8]>>(view: u128, blocks: &[B]) -> &[u8] {
    let ByteView { length, buffer_index, offset, .. } = view.into();
    &blocks[buffer_index as usize][offset as usize..][..length as usize]
}

enum Values {
    Words(ScalarBuffer<i64>),
    Wide(ScalarBuffer<i128>),
    Bytes { views: ScalarBuffer<u128>, blocks: Arc<[Buffer]> },
}

/// The values of a key column, wherever they are held.
pub(super) enum Slices<'a, Block> {
    Words(&'a [i64]),
    Wide(&'a [i128]),
    Bytes { views: &'a [u128], blocks: &'a [Block] },
}

/// A column of keys that others can be compared with.
pub(super) trait KnownKeys {
    type Block: Deref<Target = [u8]>;

    fn slices(&self) -> Slices<'_, Self::Block>;

    fn may_have_nulls(&self) -> bool;

    fn is_null(&self, at: usize) -> bool;
}

/// One key column of one batch, reduced to values that are equal only if their bits are.
pub(super) struct KeyColumn {
    pub original: ArrayRef,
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

    /// Calls `differs` with the row of each pair (row, place in `known`) whose keys differ.
    #[inline(always)]
    fn verify(
        &self,
        known: &impl KnownKeys,
        pairs: impl Iterator<Item = (usize, usize)>,
        mut differs: impl FnMut(usize),
    ) {
        macro_rules! each_pair {
            (|$row:ident, $place:ident| $is_equal:expr) => {
                if self.may_have_nulls() || known.may_have_nulls() {
                    for ($row, $place) in pairs {
                        let is_null = self.is_null($row);
                        if is_null != known.is_null($place) || !is_null && !$is_equal {
                            differs($row);
                        }
                    }
                } else {
                    for ($row, $place) in pairs {
                        if !$is_equal {
                            differs($row);
                        }
                    }
                }
            };
        }
        match (self.slices(), known.slices()) {
            (Slices::Words(own), Slices::Words(known)) => {
                each_pair!(|row, place| own[row] == known[place])
            }
            (Slices::Wide(own), Slices::Wide(known)) => {
                each_pair!(|row, place| own[row] == known[place])
            }
            (Slices::Bytes { views, blocks }, Slices::Bytes { views: known, blocks: theirs }) => {
                each_pair!(|row, place| {
                    let a = views[row];
                    let b = known[place];
                    // The low half of a long view is the length and the first four bytes.
                    if is_inline(a) {
                        a == b
                    } else {
                        a as u64 == b as u64 && long_bytes(a, blocks) == long_bytes(b, theirs)
                    }
                })
            }
            _ => unreachable!("a table's keys keep their types"),
        }
    }

    /// Mixes this column into the hash of each row.
    fn hash_into(&self, hashes: &mut [u64]) {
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

impl KnownKeys for KeyColumn {
    type Block = Buffer;

    #[inline(always)]
    fn slices(&self) -> Slices<'_, Buffer> {
        match &self.values {
            Values::Words(words) => Slices::Words(words),
            Values::Wide(wide) => Slices::Wide(wide),
            Values::Bytes { views, blocks } => Slices::Bytes { views, blocks },
        }
    }

    fn may_have_nulls(&self) -> bool {
        self.nulls.is_some()
    }

    #[inline(always)]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

/// The part of a hash that a slot keeps. The low bits are left for sharding.
#[inline(always)]
pub(super) fn tag(hash: u64) -> u32 {
    /// Debug builds keep few bits, so that small tests meet collisions.
    const KEPT: u32 = if cfg!(debug_assertions) { 0xffff_c000 } else { u32::MAX };
    (hash >> 32) as u32 & KEPT
}

/// Where in a table of `slots` slots the search for a tag starts.
#[inline(always)]
pub(super) fn home(tag: u32, slots: usize) -> usize {
    ((u128::from(tag) * slots as u128) >> 32) as usize
}

/// Starts fetching the slot of a later row, so that its cache miss overlaps with those before it.
#[inline(always)]
pub(super) fn prefetch_ahead<Slot>(slots: &[Slot], hashes: &[u64], row: usize) {
    const DISTANCE: usize = 16;
    let Some(&hash) = hashes.get(row + DISTANCE) else { return };
    prefetch(slots.as_ptr().wrapping_add(home(tag(hash), slots.len())));
}

/// The least and the greatest of a column, if it has integers and not all are NULL.
pub(crate) fn integer_range(keys: &ArrayRef) -> Option<RangeInclusive<i64>> {
    let integers = keys.as_primitive_opt::<Int64Type>()?;
    let widen = |(least, greatest): (i64, i64), key: i64| (least.min(key), greatest.max(key));
    let (least, greatest) = match integers.null_count() {
        0 => vectorised(
            #[inline(always)]
            || integers.values().iter().copied().fold((i64::MAX, i64::MIN), widen),
        ),
        _ => integers.iter().flatten().fold((i64::MAX, i64::MIN), widen),
    };
    (least <= greatest).then_some(least..=greatest)
}

pub(super) fn key_columns(keys: &[ArrayRef]) -> Result<Vec<KeyColumn>> {
    keys.iter().map(KeyColumn::new).collect()
}

/// The rows whose key is not the one at their place in `known`. A row at [`NO_GROUP`] has no place.
pub(super) fn mismatches(
    columns: &[KeyColumn],
    known: &[impl KnownKeys],
    places: &[u32],
) -> Vec<usize> {
    let mut rows = Vec::new();
    for (column, known) in columns.iter().zip(known) {
        let found = places.iter().enumerate().filter(|(_, place)| **place != NO_GROUP);
        let pairs = found.map(|(row, &place)| (row, place as usize));
        column.verify(known, pairs, |row| rows.push(row));
    }
    rows.sort_unstable();
    rows.dedup();
    rows
}

pub(super) fn is_same_key(
    columns: &[KeyColumn],
    row: usize,
    known: &[impl KnownKeys],
    place: u32,
) -> bool {
    let mut is_same = true;
    for (column, known) in columns.iter().zip(known) {
        column.verify(known, [(row, place as usize)].into_iter(), |_| is_same = false);
    }
    is_same
}

/// The hash of each of `rows` rows.
pub(super) fn hash_keys(columns: &[KeyColumn], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    columns.iter().for_each(|column| column.hash_into(&mut hashes));
    hashes
}

/// A hash of each row of `columns`, equal for rows that SQL groups together.
pub(crate) fn hash_rows(columns: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    Ok(hash_keys(&key_columns(columns)?, rows))
}

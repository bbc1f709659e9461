//! One column of a block, in less memory than its array takes. That also makes it quicker to scan.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;

use crate::Result;
use crate::data::{
    Batch, Element, GroupTable, Physical, Type, coded, compact, integer_range, pack_bits,
    vectorised,
};
use crate::plan::ScanFilter;

/// Text is coded only if its first so many rows have at most half as many values.
const TRIED_ROWS: usize = 128;

pub(super) enum Packed {
    Plain(ArrayRef),
    /// Integers, dates and times, each as its distance from the least.
    Offsets {
        range: RangeInclusive<i64>,
        offsets: Offsets,
        nulls: Option<NullBuffer>,
    },
    /// Text with few values, of which NULL may be one.
    Codes {
        entries: ArrayRef,
        codes: Vec<u8>,
    },
}

pub(super) enum Offsets {
    One(Vec<u8>),
    Two(Vec<u16>),
    Four(Vec<u32>),
    Eight(Vec<u64>),
}

/// `convert` of each selected value.
#[inline(always)]
fn gathered<T: Copy, U>(
    values: &[T],
    selection: Option<&UInt32Array>,
    convert: impl Fn(T) -> U,
) -> Vec<U> {
    vectorised(
        #[inline(always)]
        || match selection {
            Some(rows) => rows.values().iter().map(|&row| convert(values[row as usize])).collect(),
            None => values.iter().map(|&value| convert(value)).collect(),
        },
    )
}

impl Packed {
    pub fn new(values: &ArrayRef) -> Result<Self> {
        if let Some(range) = integer_range(values) {
            let integers = i64::reader(values);
            let least = *range.start();
            let offset = |value: i64| value.wrapping_sub(least) as u64;
            let offsets = match offset(*range.end()).checked_ilog2().unwrap_or(0) {
                0..8 => Offsets::One(gathered(integers, None, |it| offset(it) as u8)),
                8..16 => Offsets::Two(gathered(integers, None, |it| offset(it) as u16)),
                16..32 => Offsets::Four(gathered(integers, None, |it| offset(it) as u32)),
                _ => Offsets::Eight(gathered(integers, None, offset)),
            };
            return Ok(Self::Offsets { range, offsets, nulls: values.nulls().cloned() });
        }
        let coded =
            if Physical::of(values) == Physical::Text { Self::codes_of(values)? } else { None };
        Ok(coded.unwrap_or_else(|| Self::Plain(compact(values))))
    }

    fn codes_of(texts: &ArrayRef) -> Result<Option<Self>> {
        let mut table = GroupTable::new(&[Type::Varchar]);
        let tried = texts.len().min(TRIED_ROWS);
        table.insert(&[texts.slice(0, tried)], tried)?;
        if table.len() > tried / 2 {
            return Ok(None);
        }
        let groups = table.insert(std::slice::from_ref(texts), texts.len())?;
        if table.len() > 1 << u8::BITS {
            return Ok(None);
        }
        let codes = gathered(&groups, None, |group| group as u8);
        Ok(table
            .into_keys()?
            .pop()
            .map(|entries| Self::Codes { entries: compact(&entries), codes }))
    }

    pub fn bytes(&self) -> usize {
        let of_array = |array: &ArrayRef| Batch::new(vec![array.clone()], array.len()).bytes();
        let values = match self {
            Self::Plain(array) => of_array(array),
            Self::Codes { entries, codes } => of_array(entries) + codes.len(),
            Self::Offsets { offsets, nulls, .. } => {
                let offsets = match offsets {
                    Offsets::One(all) => size_of_val(&all[..]),
                    Offsets::Two(all) => size_of_val(&all[..]),
                    Offsets::Four(all) => size_of_val(&all[..]),
                    Offsets::Eight(all) => size_of_val(&all[..]),
                };
                offsets + nulls.as_ref().map_or(0, |nulls| nulls.len() / 8)
            }
        };
        size_of::<Self>() + values
    }

    pub fn unpack(&self, selection: Option<&UInt32Array>, may_be_coded: bool) -> Result<ArrayRef> {
        match self {
            Self::Plain(all) => {
                Ok(selection.map_or(Ok(all.clone()), |rows| take(all, rows, None))?)
            }
            Self::Codes { entries, codes } => {
                let codes = UInt32Array::from(gathered(codes, selection, u32::from));
                match may_be_coded && codes.len() > 2 * entries.len() {
                    true => coded(codes, entries.clone()),
                    false => Ok(take(entries, &codes, None)?),
                }
            }
            Self::Offsets { range, offsets, nulls } => {
                let least = *range.start();
                let value = |offset: u64| least.wrapping_add(offset as i64);
                let values = match offsets {
                    Offsets::One(all) => gathered(all, selection, |it| value(it.into())),
                    Offsets::Two(all) => gathered(all, selection, |it| value(it.into())),
                    Offsets::Four(all) => gathered(all, selection, |it| value(it.into())),
                    Offsets::Eight(all) => gathered(all, selection, value),
                };
                let selected = |nulls: &NullBuffer| match selection {
                    Some(rows) => {
                        rows.values().iter().map(|&row| nulls.is_valid(row as usize)).collect()
                    }
                    None => nulls.clone(),
                };
                Ok(Arc::new(Int64Array::new(values.into(), nulls.as_ref().map(selected))))
            }
        }
    }

    /// Which selected rows pass `filter`, if its entries can be tested in their place. An entry
    /// that it fails on may be in none of them.
    pub fn test_by_entry(
        &self,
        filter: &ScanFilter,
        selection: Option<&UInt32Array>,
    ) -> Option<BooleanBuffer> {
        let Self::Codes { entries, codes } = self else { return None };
        if selection.is_some_and(|rows| rows.len() <= entries.len()) {
            return None;
        }
        let passes = filter.test(&Batch::new(vec![entries.clone()], entries.len())).ok()?;
        let mut answers = [false; 1 << u8::BITS];
        passes.set_indices().for_each(|entry| answers[entry] = true);
        let codes = gathered(codes, selection, |code| code);
        Some(pack_bits(&codes, &codes, |code, _| answers[usize::from(code)]))
    }
}

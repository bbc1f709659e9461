//! The rows of one piece of a file, with those of their columns that have been parsed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;

use super::budget::Charge;
use super::packed::Packed;
use crate::plan::{ScanFilter, ScanRequest, ScannedRows};
use crate::{Error, Result};

/// How much text makes a block of up to about so many `rows`. It is a power of two, so that a file
/// is cut at the same places when its rows have grown a little.
pub(in crate::io) fn block_bytes(bytes_per_row: f64, rows: usize) -> usize {
    const LARGEST: usize = 1 << 20;
    1 << ((bytes_per_row * rows as f64) as usize).clamp(1, LARGEST).ilog2()
}

/// A place between two records. The offset is in the file itself if that can be read anywhere, and
/// otherwise in the text that comes of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::io) struct Position {
    pub offset: u64,
    /// How many lines come before it, for a reader that counts them.
    pub lines: usize,
}

/// What a reader says of a piece that it has parsed.
#[derive(Clone)]
pub(in crate::io) struct Extent {
    pub start: u64,
    pub end: Position,
    pub rows: usize,
    pub is_last: bool,
    /// That of its bytes in the file. `None` if its rows may change though those do not, as when a
    /// row of it was left out for being the total of the others.
    pub checksum: Option<u32>,
    /// What the reader's notes need of it, in a form of the reader's own.
    pub remarks: Vec<u8>,
}

impl Extent {
    pub(super) fn bytes(&self) -> Range<u64> {
        self.start..self.end.offset
    }
}

/// A column of a file, and the number of the way in which it was read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ColumnKey {
    pub column: usize,
    pub reading: usize,
}

pub(super) struct Kept {
    pub values: Packed,
    pub _charge: Charge,
}

pub(super) struct Block {
    pub extent: Extent,
    /// In the order of their keys.
    pub columns: Vec<(ColumnKey, Arc<Kept>)>,
    pub _charge: Charge,
}

impl Block {
    pub fn column(&self, key: ColumnKey) -> Option<&Packed> {
        let place = self.columns.binary_search_by_key(&key, |(own, _)| *own).ok()?;
        let (_, kept) = &self.columns[place];
        Some(&kept.values)
    }
}

/// A block that has all the columns of a request.
pub(super) struct BlockRows<'a> {
    pub block: &'a Block,
    /// Those of the request, in order.
    pub keys: &'a [ColumnKey],
    pub request: &'a ScanRequest,
}

pub(super) fn key_of(column: usize, keys: &[ColumnKey]) -> Option<ColumnKey> {
    Some(keys[keys.binary_search_by_key(&column, |key| key.column).ok()?])
}

impl BlockRows<'_> {
    fn column(&self, column: usize) -> Result<&Packed> {
        let values = key_of(column, self.keys).and_then(|key| self.block.column(key));
        values.ok_or_else(|| Error::internal("a block lacks a column of its scan"))
    }
}

impl ScannedRows for BlockRows<'_> {
    fn load(&mut self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        self.column(column)?.unpack(selection, self.request.may_be_coded.contains(&column))
    }

    fn test(
        &mut self,
        column: usize,
        (_, filter): (usize, &ScanFilter),
        selection: Option<&UInt32Array>,
    ) -> Result<Option<BooleanBuffer>> {
        Ok(self.column(column)?.test_by_entry(filter, selection))
    }
}

//! The sorted rows of a large partition, on the disk in chunks that can be read in any order.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{interleave, take};

use crate::data::{Batch, RankedBits, RowsByGroup, compact};
use crate::eval::Evaluator;
use crate::exec::spill::Block;
use crate::pipeline::Run;
use crate::{Error, Result};

pub(super) struct Chunks {
    blocks: Vec<Block>,
    /// The first row of each chunk, and then the end of the last.
    starts: Vec<u32>,
    pub run: Run,
}

impl Chunks {
    pub fn new(blocks: Vec<Block>, run: &Run) -> Result<Self> {
        let too_many =
            || Error::limit("a partition of a window cannot have more than 4,294,967,295 rows");
        let mut starts = vec![0];
        let mut end = 0_u32;
        for block in &blocks {
            end = end.checked_add(block.rows as u32).ok_or_else(too_many)?;
            starts.push(end);
        }
        Ok(Self { blocks, starts, run: run.clone() })
    }

    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    pub fn rows(&self, chunk: usize) -> Range<u32> {
        self.starts[chunk]..self.starts[chunk + 1]
    }

    pub fn all_rows(&self) -> Range<u32> {
        0..self.starts[self.len()]
    }

    fn with_row(&self, row: u32) -> usize {
        self.starts.partition_point(|start| *start <= row) - 1
    }

    pub fn overlapping(&self, rows: &Range<u32>) -> Range<usize> {
        if rows.is_empty() {
            0..0
        } else {
            self.with_row(rows.start)..self.with_row(rows.end - 1) + 1
        }
    }

    pub fn read(&self, chunk: usize) -> Result<Batch> {
        self.run.check().and_then(|()| self.blocks[chunk].read())
    }

    /// Reads each chunk that `chunks` names, once. `visit` gets its number, its rows, and the
    /// places in `chunks` that name it. Numbers past the last chunk are ignored.
    pub fn visit(
        &self,
        chunks: &[u32],
        mut visit: impl FnMut(usize, Batch, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let by_chunk = RowsByGroup::new(chunks, self.len());
        let mut asked = (0..self.len()).filter(|&chunk| !by_chunk.range(chunk).is_empty());
        asked.try_for_each(|chunk| {
            visit(chunk, self.read(chunk)?, &by_chunk.rows[by_chunk.range(chunk)])
        })
    }

    /// `value` at any `rows` of the partition, with NULL for a NULL row. `like` has its type.
    pub fn values(
        &self,
        value: &Evaluator,
        like: &ArrayRef,
        rows: &UInt32Array,
    ) -> Result<ArrayRef> {
        let chunk_of = |row: Option<u32>| row.map_or(u32::MAX, |row| self.with_row(row) as u32);
        let chunks = Vec::from_iter(rows.iter().map(chunk_of));
        let mut pieces = vec![new_null_array(like.data_type(), 1)];
        // For each of `rows`, its piece and its index there. Those that no chunk has stay NULL.
        let mut origins = vec![(0, 0); rows.len()];
        self.visit(&chunks, |chunk, all, places| {
            let within: UInt32Array = places
                .iter()
                .map(|&place| rows.value(place as usize) - self.starts[chunk])
                .collect();
            for (index, &place) in places.iter().enumerate() {
                origins[place as usize] = (pieces.len(), index);
            }
            pieces.push(compact(&take(&value.array(&all)?, &within, None)?));
            Ok(())
        })?;
        Ok(interleave(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)), &origins)?)
    }

    /// The rows of the partition at which `value` is not NULL.
    pub fn with_values(&self, value: &Evaluator) -> Result<RankedBits> {
        let valid = |chunk| {
            let values = value.array(&self.read(chunk)?)?;
            Ok(match values.nulls() {
                Some(nulls) => nulls.iter().collect(),
                None => BooleanBuffer::new_set(values.len()),
            })
        };
        let by_chunk = self.run.map_in_parallel(0..self.len(), valid)?;
        Ok(RankedBits::new(&concat_bits(by_chunk.iter()).finish()))
    }
}

pub(super) fn concat_bits<'a>(
    pieces: impl Iterator<Item = &'a BooleanBuffer>,
) -> BooleanBufferBuilder {
    let mut all = BooleanBufferBuilder::new(0);
    pieces.for_each(|piece| all.append_buffer(piece));
    all
}

//! Finding the k-th least value of a group, or of a frame.

use std::ops::Range;

use arrow::array::Array;

use crate::Result;
use crate::data::{Batch, Element, Physical, RowsByGroup, WaveletMatrix, float_rank};
use crate::functions::aggregate::frames::{
    Block, Frames, Permutation, SortedRows, Sweep, set_before,
};
use crate::functions::aggregate::rows::Grouped;
use crate::functions::aggregate::sort_key::SortKey;
use crate::pipeline::cancel;

/// Sets of rows, each of which can be read in the order of its values. NULLs are in no set.
pub(super) trait Ranking {
    fn set_count(&self) -> usize;

    /// Turns to `set`, and gives its size.
    fn open(&mut self, set: usize) -> usize;

    /// The row of the open set that has `rank` others before it.
    fn nth(&mut self, rank: usize) -> u32;
}

/// Notes each set and rank that is asked for. The answer to the n-th question is in row n.
pub(super) struct AskedRanks<'a> {
    pub sizes: &'a [usize],
    pub set: usize,
    pub asked: Vec<(usize, usize)>,
    /// False in the dry run, where every answer is row 0.
    pub has_answers: bool,
}

impl Ranking for AskedRanks<'_> {
    fn set_count(&self) -> usize {
        self.sizes.len()
    }

    fn open(&mut self, set: usize) -> usize {
        self.set = set;
        self.sizes[set]
    }

    fn nth(&mut self, rank: usize) -> u32 {
        self.asked.push((self.set, rank));
        if self.has_answers { self.asked.len() as u32 - 1 } else { 0 }
    }
}

/// The rows in the order of the values in their first column, NULLs last.
fn by_value(rows: &Batch) -> Result<Permutation> {
    Permutation::sorting(rows, &[SortKey::ascending(0)])
}

/// Selects within a group in linear time, and sorts it only if many ranks will be asked for.
pub(super) struct GroupRanking {
    /// For each row, an integer that orders as its value does.
    keys: Vec<i64>,
    groups: RowsByGroup,
    sorts: bool,
    /// The rows of the open group.
    entries: Vec<Entry>,
    /// The entry that was last put in its place, with no greater one before it and no less after.
    pivot: Option<usize>,
}

struct Entry {
    key: i64,
    row: u32,
}

impl GroupRanking {
    pub fn new(all: &Grouped, sorts: bool) -> Result<Self> {
        let values = &all.rows.columns[0];
        let narrowed = || i128::reader(values).iter().map(|&wide| wide.try_into().ok()).collect();
        let keys = match Physical::of(values) {
            Physical::I64 => Some(i64::reader(values).to_vec()),
            Physical::F64 => Some(f64::reader(values).iter().copied().map(float_rank).collect()),
            Physical::I128 => narrowed(),
            _ => None,
        };
        let keys = match keys {
            Some(keys) => keys,
            None => by_value(&all.rows)?.ranks.into_iter().map(i64::from).collect(),
        };
        let groups = RowsByGroup::new(&all.groups, all.group_count);
        Ok(Self { keys, groups, sorts, entries: Vec::new(), pivot: None })
    }
}

impl Ranking for GroupRanking {
    fn set_count(&self) -> usize {
        self.groups.starts.len() - 1
    }

    fn open(&mut self, group: usize) -> usize {
        let rows = &self.groups.rows[self.groups.range(group)];
        self.pivot = None;
        self.entries.clear();
        self.entries.extend(rows.iter().map(|&row| Entry { key: self.keys[row as usize], row }));
        if self.sorts {
            cancel::sort_by_key(&mut self.entries, |entry| entry.key);
        }
        rows.len()
    }

    fn nth(&mut self, rank: usize) -> u32 {
        if !self.sorts && self.pivot != Some(rank) {
            let side = match self.pivot.replace(rank) {
                Some(pivot) if pivot < rank => pivot + 1..self.entries.len(),
                Some(pivot) => 0..pivot,
                None => 0..self.entries.len(),
            };
            cancel::spend(side.len());
            let within = rank - side.start;
            self.entries[side].select_nth_unstable_by_key(within, |entry| entry.key);
        }
        self.entries[rank].row
    }
}

/// For frames that are a few ranges of rows each.
pub(super) struct FrameRanking<'a> {
    /// The row that has each rank.
    sorted: Vec<u32>,
    ranks: WaveletMatrix,
    /// See [`set_before`]; `None` if no value is NULL.
    valid_before: Option<Vec<u32>>,
    frames: &'a Frames,
    open: usize,
}

impl<'a> FrameRanking<'a> {
    pub fn new(Block { inputs, frames, .. }: &'a Block) -> Result<Self> {
        let Permutation { rows: sorted, ranks } = by_value(inputs)?;
        let valid_before = inputs.columns[0].nulls().map(|nulls| set_before(nulls.inner()));
        Ok(Self { sorted, ranks: WaveletMatrix::new(ranks), valid_before, frames, open: 0 })
    }
}

impl Ranking for FrameRanking<'_> {
    fn set_count(&self) -> usize {
        self.frames.len()
    }

    fn open(&mut self, frame: usize) -> usize {
        self.open = frame;
        let valid_before = |row| self.valid_before.as_ref().map_or(row, |all| all[row as usize]);
        let valid =
            |part: &Range<u32>| (valid_before(part.end) - valid_before(part.start)) as usize;
        self.frames.get(frame).iter().map(valid).sum()
    }

    fn nth(&mut self, rank: usize) -> u32 {
        self.sorted[self.ranks.nth(self.frames.get(self.open), rank)]
    }
}

/// For frames under DISTINCT, where the rows that count are scattered and not a few ranges.
pub(super) struct SweepRanking<'a> {
    sweep: Sweep<'a>,
    frame_count: usize,
    present: SortedRows,
}

impl<'a> SweepRanking<'a> {
    pub fn new(block: &'a Block) -> Result<Self> {
        let present = SortedRows::new(by_value(&block.inputs)?);
        Ok(Self { sweep: Sweep::new(block, &[0])?, frame_count: block.frames.len(), present })
    }
}

impl Ranking for SweepRanking<'_> {
    fn set_count(&self) -> usize {
        self.frame_count
    }

    fn open(&mut self, frame: usize) -> usize {
        self.sweep.move_to(frame, |row, direction| self.present.apply(row, direction));
        self.present.len()
    }

    fn nth(&mut self, rank: usize) -> u32 {
        self.present.nth(rank)
    }
}

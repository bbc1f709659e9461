//! Finding the k-th least value of a group, or of a frame.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;

use crate::Result;
use crate::data::{Element, Physical, RowsByGroup, SortOrder, Sorter, float_rank};
use crate::functions::aggregate::frames::set_before;
use crate::functions::aggregate::rows::Grouped;
use crate::pipeline::Run;

/// Sets of rows, each of which can be read in the order of its values. NULLs are in no set.
pub(super) trait Ranking {
    fn set_count(&self) -> usize;

    /// Turns to `set`, and gives its size.
    fn open(&mut self, set: usize) -> usize;

    /// The row of the open set that has `rank` others before it.
    fn nth(&mut self, rank: usize) -> u32;
}

/// The rows in the order of their values, NULLs last.
fn sorted_rows(values: &ArrayRef) -> Result<Vec<u32>> {
    let mut rows: Vec<u32> = (0..values.len() as u32).collect();
    Sorter::new([(values, SortOrder::default())])?.sort(&mut rows, usize::MAX);
    Ok(rows)
}

/// Where each row is in `sorted`.
fn ranks_in(sorted: &[u32]) -> Vec<u32> {
    let mut ranks = vec![0; sorted.len()];
    (0..).zip(sorted).for_each(|(rank, &row)| ranks[row as usize] = rank);
    ranks
}

/// Selects within a group in linear time, and sorts it only if many ranks will be asked for.
pub(super) struct GroupRanking {
    /// For each row, an integer that orders as its value does.
    keys: Vec<i64>,
    groups: RowsByGroup,
    sorts: bool,
    /// The keys and rows of the open group.
    entries: Vec<(i64, u32)>,
    /// The entry that was last put in its place, with no greater one before it and no less after.
    pivot: Option<usize>,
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
            None => ranks_in(&sorted_rows(values)?).into_iter().map(i64::from).collect(),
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
        self.entries.extend(rows.iter().map(|&row| (self.keys[row as usize], row)));
        if self.sorts {
            self.entries.sort_unstable_by_key(|&(key, _)| key);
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
            let within = rank - side.start;
            self.entries[side].select_nth_unstable_by_key(within, |&(key, _)| key);
        }
        self.entries[rank].1
    }
}

/// A wavelet matrix over the ranks of the rows: it finds the k-th least in any range of rows a bit
/// at a time, from the highest.
pub(super) struct FrameRanking<'a> {
    sorted: Vec<u32>,
    levels: Vec<Level>,
    /// See [`set_before`]; `None` if no value is NULL.
    valid_before: Option<Vec<u32>>,
    frames: &'a [Range<u32>],
    open: usize,
}

/// One bit of each rank. The next level has the ranks whose bit is 0 here, then the others.
struct Level {
    /// Each word of bits, and how many are set in the words before it.
    words: Vec<(u64, u32)>,
    zeros: u32,
}

impl Level {
    fn new(bits: &BooleanBuffer) -> Self {
        let (mut words, mut ones) = (Vec::new(), 0);
        for word in bits.bit_chunks().iter_padded().chain([0]) {
            words.push((word, ones));
            ones += word.count_ones();
        }
        Self { words, zeros: bits.len() as u32 - ones }
    }

    fn ones_before(&self, position: u32) -> u32 {
        let (word, before) = self.words[position as usize / 64];
        before + (word & ((1 << (position % 64)) - 1)).count_ones()
    }
}

impl<'a> FrameRanking<'a> {
    pub fn new(values: &ArrayRef, frames: &'a [Range<u32>], run: &Run) -> Result<Self> {
        let sorted = sorted_rows(values)?;
        let (mut ranks, mut levels) = (ranks_in(&sorted), Vec::new());
        for bit in (0..sorted.len().next_power_of_two().ilog2()).rev() {
            run.check()?;
            let is_set = |rank: u32| rank >> bit & 1 == 1;
            levels
                .push(Level::new(&BooleanBuffer::collect_bool(ranks.len(), |i| is_set(ranks[i]))));
            let (ones, zeros): (Vec<u32>, Vec<u32>) = ranks.iter().partition(|&&rank| is_set(rank));
            ranks = [zeros, ones].concat();
        }
        let valid_before = values.nulls().map(|nulls| set_before(nulls.inner()));
        Ok(Self { sorted, levels, valid_before, frames, open: 0 })
    }
}

impl Ranking for FrameRanking<'_> {
    fn set_count(&self) -> usize {
        self.frames.len()
    }

    fn open(&mut self, frame: usize) -> usize {
        self.open = frame;
        let Range { start, end } = self.frames[frame];
        let valid_before = |row| self.valid_before.as_ref().map_or(row, |all| all[row as usize]);
        (valid_before(end) - valid_before(start)) as usize
    }

    fn nth(&mut self, rank: usize) -> u32 {
        let (mut range, mut to_skip, mut found) = (self.frames[self.open].clone(), rank, 0);
        for level in &self.levels {
            let ones = level.ones_before(range.start)..level.ones_before(range.end);
            let zeros = range.start - ones.start..range.end - ones.end;
            if to_skip < zeros.len() {
                (range, found) = (zeros, 2 * found);
            } else {
                to_skip -= zeros.len();
                (range, found) = (level.zeros + ones.start..level.zeros + ones.end, 2 * found + 1);
            }
        }
        self.sorted[found]
    }
}

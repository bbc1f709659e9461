//! The functions that exist only over a window. Any aggregate can be used over one too.
//!
//! The ranks and the values of other rows are here. `own_order` has their forms with an ORDER BY
//! among the arguments, and `fill` interpolates.

mod fill;
pub(crate) mod own_order;

use std::ops::Range;
use std::sync::LazyLock;

use arrow::array::{ArrayRef, BooleanArray, UInt32Array};
use arrow::compute::kernels::zip::zip;

use super::coercion::{Operand, with_nulls_typed};
use super::{Outcome, Registry, Signature, build_rows};
use crate::data::Type::{BigInt, Double};
use crate::data::{Element, RankedBits};
use crate::{Error, Result};

/// Some rows in the order of their window: whole partitions, or a part of one that is on the disk.
/// Rows are numbered within all of those.
pub(crate) struct WindowRows<'a> {
    pub first_row: u32,
    /// How many sets of peers start before `first_row`.
    pub earlier_peers: u32,
    pub args: &'a [ArrayRef],
    /// Fetches the first argument at any row numbers. A NULL number gives NULL.
    pub values: &'a dyn Fn(&UInt32Array) -> Result<ArrayRef>,
    /// Under IGNORE NULLS, the rows that have a value.
    pub counted: Option<&'a RankedBits>,
    /// For each row, the rows of its partition, and those that tie with it in the order.
    pub partitions: &'a [Range<u32>],
    pub peers: &'a [Range<u32>],
    /// Computes the frame of each row, as a run of `frame_parts` ranges.
    pub frames: &'a dyn Fn() -> Result<Vec<Range<u32>>>,
    pub frame_parts: usize,
}

/// Gives a value for each row.
pub(crate) type WindowKernel = fn(&WindowRows) -> Result<ArrayRef>;

pub(crate) static WINDOWS: LazyLock<Registry<WindowKernel>> =
    LazyLock::new(|| Registry::of(&[ranks, neighbours, fill::register, own_order::register]));

fn ranks(functions: &mut Registry<WindowKernel>) {
    functions.add("row_number", "The place of the row in its partition, from 1.").form(
        [],
        BigInt,
        |rows| rows.each(|row, partition, _| row - partition.start + 1),
    );
    functions.add("rank", "The row number of the first row that ties with this one.").form(
        [],
        BigInt,
        |rows| rows.each(|_, partition, peers| peers.start - partition.start + 1),
    );
    functions
        .add("dense_rank", "The rank, with no gaps after ties.")
        .aliases(&["rank_dense"])
        .form([], BigInt, |rows| {
            let mut rank = i64::from(rows.earlier_peers);
            rows.each(|row, partition, peers| {
                if row == partition.start {
                    rank = 1;
                } else if row == peers.start {
                    rank += 1;
                }
                rank
            })
        });
    functions.add("percent_rank", "The rank, on a scale from 0 to 1.").form([], Double, |rows| {
        rows.each(|_, partition, peers| {
            let rows_before = peers.start - partition.start;
            let other_rows = partition.end - partition.start - 1;
            rows_before as f64 / other_rows.max(1) as f64
        })
    });
    functions
        .add("cume_dist", "The share of the partition up to the last row that ties with this one.")
        .form([], Double, |rows| {
            rows.each(|_, partition, peers| {
                (peers.end - partition.start) as f64 / (partition.end - partition.start) as f64
            })
        });
    functions
        .add("ntile", "Which of n nearly equal parts of the partition the row is in, from 1.")
        .form([BigInt], BigInt, |rows| {
            rows.each(|row, partition, _| {
                let parts = i64::at(&rows.args[0], row as usize - rows.first_row as usize);
                let place = row - partition.start;
                let size = partition.end - partition.start;
                parts.map(|parts| ntile(place, size, parts)).transpose()
            })
        });
}

/// The part, from 1, of the row at `place`, from 0. Where the rows do not divide evenly, the first
/// parts have a row more.
fn ntile(place: i64, rows: i64, parts: i64) -> Result<i64> {
    if parts < 1 {
        return Err(Error::value(format!("ntile needs at least 1 part, not {parts}")));
    }
    let size = rows / parts;
    let larger_parts = rows % parts;
    let in_larger_parts = larger_parts * (size + 1);
    Ok(1 + if place < in_larger_parts {
        place / (size + 1)
    } else {
        larger_parts + (place - in_larger_parts) / size
    })
}

/// The first `least` to `most` of the parameters `(T, BIGINT, T)`: a value, an offset, a default.
fn value_signature(operands: &[Operand], least: usize, most: usize) -> Result<Option<Signature>> {
    if !(least..=most).contains(&operands.len()) {
        return Ok(None);
    }
    let value = &operands[0];
    let default = operands.get(2).unwrap_or(value);
    let ty = with_nulls_typed(&value.ty, &default.ty);
    let parameters = [ty.clone(), BigInt, ty.clone()];
    Ok(Some(Signature::new(&parameters[..operands.len()], ty)))
}

fn neighbours(functions: &mut Registry<WindowKernel>) {
    const SHIFTED: &str = "(T [, offset [, default]]) -> T";
    functions.add("lag", "The value some rows earlier in the partition, or the default.").generic(
        SHIFTED,
        |operands| value_signature(operands, 1, 3),
        |rows| rows.shifted(-1),
    );
    functions.add("lead", "The value some rows later in the partition, or the default.").generic(
        SHIFTED,
        |operands| value_signature(operands, 1, 3),
        |rows| rows.shifted(1),
    );
    functions.add("first_value", "The value in the first row of the frame.").generic(
        "(T) -> T",
        |operands| value_signature(operands, 1, 1),
        |rows| rows.of_frame(|_, _| Some(0)),
    );
    functions.add("last_value", "The value in the last row of the frame.").generic(
        "(T) -> T",
        |operands| value_signature(operands, 1, 1),
        |rows| rows.of_frame(|_, count| Some(count - 1)),
    );
    functions.add("nth_value", "The value in the n-th row of the frame, from 1.").generic(
        "(T, n) -> T",
        |operands| value_signature(operands, 2, 2),
        |rows| rows.of_frame(|row, _| i64::at(&rows.args[1], row)?.checked_sub(1)),
    );
}

impl WindowRows<'_> {
    /// Renumbers `rows` among the rows that count. Under IGNORE NULLS only those with a value do.
    fn numbers(&self, rows: &Range<u32>) -> Range<i64> {
        let before = |row: u32| i64::from(self.counted.map_or(row, |counted| counted.before(row)));
        before(rows.start)..before(rows.end)
    }

    /// The row that has this `number` among those that count.
    fn row(&self, number: i64) -> u32 {
        self.counted.map_or(number as u32, |counted| counted.nth(number as u32))
    }

    /// `compute(row, its partition, its peers)` for each row in turn.
    fn each<R: Outcome>(
        &self,
        mut compute: impl FnMut(i64, Range<i64>, Range<i64>) -> R,
    ) -> Result<ArrayRef> {
        let wide = |rows: &Range<u32>| i64::from(rows.start)..i64::from(rows.end);
        build_rows(self.partitions.len(), None, |row| {
            compute(
                row as i64 + i64::from(self.first_row),
                wide(&self.partitions[row]),
                wide(&self.peers[row]),
            )
        })
    }

    /// `lag` for a `direction` of -1, and `lead` for 1.
    fn shifted(&self, direction: i64) -> Result<ArrayRef> {
        let mut is_outside = vec![false; self.partitions.len()];
        let source_row = |(place, partition): (usize, &Range<u32>)| {
            let offset = self.args.get(1).map_or(Some(1), |offsets| i64::at(offsets, place))?;
            let row = self.first_row + place as u32;
            let steps = offset.saturating_mul(direction);
            if steps == 0 {
                return Some(row);
            }
            // Empty if the row itself does not count. The steps then start between its neighbours.
            let own = self.numbers(&(row..row + 1));
            let start = if steps < 0 { own.start } else { own.end - 1 };
            let target = start.saturating_add(steps);
            is_outside[place] = !self.numbers(partition).contains(&target);
            (!is_outside[place]).then(|| self.row(target))
        };
        let source_rows: UInt32Array = self.partitions.iter().enumerate().map(source_row).collect();
        let values = (self.values)(&source_rows)?;
        match self.args.get(2) {
            Some(defaults) => Ok(zip(&BooleanArray::from(is_outside), defaults, &values)?),
            None => Ok(values),
        }
    }

    /// `choose` is given a row and how many rows count in its frame, and picks one of them, from 0.
    fn of_frame(&self, choose: impl Fn(usize, i64) -> Option<i64>) -> Result<ArrayRef> {
        let chosen = |(row, frame): (usize, &[Range<u32>])| {
            let mut parts = frame.iter().map(|part| self.numbers(part));
            let count = parts.clone().map(|numbers| numbers.end - numbers.start).sum();
            let mut skipped = choose(row, count).filter(|place| (0..count).contains(place))?;
            parts.find_map(|numbers| {
                let number = numbers.start + skipped;
                skipped = number - numbers.end;
                (number < numbers.end).then(|| self.row(number))
            })
        };
        let frames = (self.frames)()?;
        let source_rows: UInt32Array =
            frames.chunks(self.frame_parts).enumerate().map(chosen).collect();
        (self.values)(&source_rows)
    }
}

//! The window functions with an ORDER BY among their arguments, as in `rank(ORDER BY y) OVER w`.
//! Each looks at the rows of its frame in that order.
//!
//! The binder calls them by names that no user can type. The first argument is a struct of the keys
//! and then any value, the second has the [orders](encode) of the keys, and the function's other
//! arguments follow.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::take;

use super::{WindowKernel, WindowRows, ntile};
use crate::Result;
use crate::data::{Element, SortOrder, Sorter, Type, WaveletMatrix, room};
use crate::functions::coercion::Operand;
use crate::functions::key::Keys;
use crate::functions::{Outcome, Registry, Resolver, Signature, build_rows};

/// What follows the name of the plain function.
pub(crate) const SUFFIX: &str = " in order";

/// About what a row takes while the frames are ranked.
const ROW_BYTES: usize = 48;

pub(super) fn register(functions: &mut Registry<WindowKernel>) {
    let mut add = |name, resolve: Resolver, kernel: WindowKernel| {
        functions.add(name, "").generic("(…)", resolve, kernel);
    };
    let whole = |operands: &[Operand]| Ok(Some(returning(operands, Type::BigInt)));
    let fraction = |operands: &[Operand]| Ok(Some(returning(operands, Type::Double)));
    add("row_number in order", whole, |rows| each(rows, |it| it.rows_before() + 1));
    add("rank in order", whole, |rows| each(rows, |it| it.lesser_rows() + 1));
    add("percent_rank in order", fraction, |rows| {
        each(rows, |it| it.lesser_rows() as f64 / (it.size() - 1).max(1) as f64)
    });
    add("cume_dist in order", fraction, |rows| {
        each(rows, |it| it.rows_through_peers() as f64 / it.size().max(1) as f64)
    });
    add("ntile in order", whole, |rows| {
        each(rows, |it| {
            let parts = i64::at(&rows.args[2], it.row);
            let place = it.rows_before();
            parts.map(|parts| ntile(place, it.size().max(place + 1), parts)).transpose()
        })
    });
    add("lag in order", value_signature, |rows| shifted(rows, -1));
    add("lead in order", value_signature, |rows| shifted(rows, 1));
    add("nth_value in order", value_signature, |rows| {
        let mut frames = RankedFrames::new(rows)?;
        frames.values(|it| it.nth(i64::at(&rows.args[2], it.row)?.checked_sub(1)?))
    });
}

fn returning(operands: &[Operand], ty: Type) -> Signature {
    Signature::new(Vec::from_iter(operands.iter().map(|operand| operand.ty.clone())), ty)
}

fn value_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [Operand { ty: Type::Struct(fields), .. }, ..] = operands else { return Ok(None) };
    Ok(fields.last().map(|value| returning(operands, value.ty.clone())))
}

/// A letter for each key: `a` or `d` for its direction, in capitals if NULLs come first.
pub(crate) fn encode(orders: &[SortOrder]) -> String {
    let letter = |order: &SortOrder| {
        let direction = if order.descending { 'd' } else { 'a' };
        if order.nulls_first { direction.to_ascii_uppercase() } else { direction }
    };
    orders.iter().map(letter).collect()
}

fn decode(letter: char) -> SortOrder {
    SortOrder { descending: matches!(letter, 'd' | 'D'), nulls_first: letter.is_uppercase() }
}

fn each<R: Outcome>(
    rows: &WindowRows,
    mut compute: impl FnMut(&mut RankedFrames) -> R,
) -> Result<ArrayRef> {
    let mut frames = RankedFrames::new(rows)?;
    build_rows(rows.partitions.len(), None, |row| {
        frames.row = row;
        compute(&mut frames)
    })
}

fn shifted(rows: &WindowRows, direction: i64) -> Result<ArrayRef> {
    let mut is_outside = vec![false; rows.partitions.len()];
    let values = RankedFrames::new(rows)?.values(|it| {
        let offset = rows.args.get(2).map_or(Some(1), |offsets| i64::at(offsets, it.row))?;
        let place = it.rows_before().saturating_add(offset.saturating_mul(direction));
        let found = it.nth(place);
        is_outside[it.row] = found.is_none();
        found
    })?;
    match rows.args.get(3) {
        Some(defaults) => Ok(zip(&BooleanArray::from(is_outside), defaults, &values)?),
        None => Ok(values),
    }
}

/// The rows that some frames span, in the function's order. They are numbered from the first.
struct RankedFrames {
    /// The one whose frame is looked at, among those that the kernel was given.
    row: usize,
    /// The number of the first of those.
    first_row: usize,
    frames: Vec<Range<u32>>,
    frame_parts: usize,
    /// The keys, and then any value.
    columns: Vec<ArrayRef>,
    /// The row that has each rank, and the rank of each row. Rows that tie keep their order.
    sorted: Vec<u32>,
    ranks: Vec<u32>,
    /// For each rank, those that tie with it.
    peers: Vec<Range<u32>>,
    matrix: WaveletMatrix,
}

impl RankedFrames {
    fn new(rows: &WindowRows) -> Result<Self> {
        let mut frames = (rows.frames)()?;
        let own = rows.first_row..rows.first_row + rows.partitions.len() as u32;
        let filled = frames.iter().filter(|part| !part.is_empty());
        let span = filled.fold(own, |all, part| all.start.min(part.start)..all.end.max(part.end));
        for part in &mut frames {
            let start = if Range::is_empty(part) { 0 } else { part.start - span.start };
            *part = start..start + part.len() as u32;
        }
        // The kernel's own rows are counted already.
        room::check((span.len() - rows.partitions.len()) * ROW_BYTES)?;
        let all = (rows.values)(&UInt32Array::from_iter_values(span.clone()))?;
        let columns = all.as_struct().columns().to_vec();
        // A window that spills may ask for no rows.
        let first_row = (0..rows.partitions.len()).next();
        let orders = first_row.and_then(|row| <&str>::at(&rows.args[1], row)).unwrap_or_default();
        let keys = &columns[..orders.len()];
        let mut sorted = Vec::from_iter(0..span.len() as u32);
        Sorter::new(keys.iter().zip(orders.chars().map(decode)))?.sort(&mut sorted, usize::MAX);
        let mut ranks = vec![0; sorted.len()];
        (0..).zip(&sorted).for_each(|(rank, &row)| ranks[row as usize] = rank);

        let keys = keys.iter().map(Keys::of).collect::<Result<Vec<_>>>()?;
        let keys = Vec::from_iter(keys.iter().map(Keys::read));
        let ties = |&a: &u32, &b: &u32| keys.iter().all(|key| key[a as usize] == key[b as usize]);
        let mut peers = Vec::with_capacity(sorted.len());
        for tied in sorted.chunk_by(ties) {
            let start = peers.len() as u32;
            peers.resize(peers.len() + tied.len(), start..start + tied.len() as u32);
        }
        Ok(Self {
            row: 0,
            first_row: (rows.first_row - span.start) as usize,
            frames,
            frame_parts: rows.frame_parts,
            columns,
            matrix: WaveletMatrix::new(ranks.clone()),
            sorted,
            ranks,
            peers,
        })
    }

    /// Where the parts of the frame are among `frames`.
    fn parts(&self) -> Range<usize> {
        self.row * self.frame_parts..(self.row + 1) * self.frame_parts
    }

    fn size(&self) -> i64 {
        self.frames[self.parts()].iter().map(|part| part.len() as i64).sum()
    }

    fn own_rank(&self) -> u32 {
        self.ranks[self.first_row + self.row]
    }

    fn count_below(&mut self, rank: u32) -> i64 {
        let frame = &self.frames[self.parts()];
        self.matrix.count_below(frame, rank) as i64
    }

    fn rows_before(&mut self) -> i64 {
        self.count_below(self.own_rank())
    }

    fn lesser_rows(&mut self) -> i64 {
        self.count_below(self.peers[self.own_rank() as usize].start)
    }

    fn rows_through_peers(&mut self) -> i64 {
        self.count_below(self.peers[self.own_rank() as usize].end)
    }

    /// The row at this `place` in the frame, from 0.
    fn nth(&mut self, place: i64) -> Option<u32> {
        let frame = &self.frames[self.parts()];
        let is_within = (0..self.size()).contains(&place);
        is_within.then(|| self.sorted[self.matrix.nth(frame, place as usize)])
    }

    /// The value of the row that `choose` picks from each frame.
    fn values(&mut self, mut choose: impl FnMut(&mut Self) -> Option<u32>) -> Result<ArrayRef> {
        let count = self.frames.len() / self.frame_parts;
        let chosen = UInt32Array::from_iter((0..count).map(|row| {
            self.row = row;
            choose(self)
        }));
        Ok(take(&self.columns[self.columns.len() - 1], &chosen, None)?)
    }
}

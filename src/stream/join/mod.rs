//! The standing join: each side keeps its rows, and a change to one side meets the rows of the
//! other.
//!
//! A micro-batch is applied in four parts: the rows removed from the left, those removed from the
//! right, and then those added to each. Every part meets what the parts before it have left, so
//! Δ(L ⋈ R) = ΔL ⋈ R + (L + ΔL) ⋈ ΔR. Each kept row counts its matches. When that count leaves or
//! reaches zero, what an outer, semi, anti or mark join gives for the row alone changes.

mod side;

use arrow::array::{UInt32Array, new_null_array};

use self::side::{Candidate, Keyed};
pub(super) use self::side::{Expiry, JoinSide, SideSpec};
use super::operator::{Message, Operator, Tables};
use crate::Result;
use crate::data::{Batch, Change, RowCodec, Type, array_of, side_by_side};
use crate::eval::Evaluator;
use crate::exec::{Alone, more_than_one_row};
use crate::pipeline::Run;

/// How many candidate pairs are checked together.
const PAIRS: usize = if cfg!(debug_assertions) { 5 } else { 8192 };

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub(super) struct StandingJoin {
    pub sides: [JoinSide; 2],
    /// What must hold besides the keys. It reads all columns of the left and then of the right.
    pub residual: Option<Evaluator>,
    pub gives_pairs: bool,
    pub is_single: bool,
    pub types: Vec<Type>,
    pub output: RowCodec,
}

/// The rows that are added, and those that are removed.
#[derive(Default)]
struct Output([Vec<Batch>; 2]);

impl Output {
    fn push(&mut self, rows: Batch, weight: i64) {
        self.0[usize::from(weight < 0)].push(rows);
    }
}

/// Each row so many times.
fn repeated(rows: &Batch, counts: impl Iterator<Item = (usize, i64)>) -> Result<Batch> {
    let each = counts.flat_map(|(row, count)| std::iter::repeat_n(row as u32, count as usize));
    rows.take(&UInt32Array::from_iter_values(each))
}

impl StandingJoin {
    /// Gives what the join has for these `rows` of one side on their own.
    fn alone(
        &self,
        side: usize,
        rows: &Batch,
        is_matched: &[bool],
        weight: i64,
        out: &mut Output,
    ) -> Result<()> {
        let spec = &self.sides[side].spec;
        let mut rows = rows.project(&spec.output);
        match spec.alone {
            Alone::Nothing => return Ok(()),
            Alone::Marked => rows.columns.push(array_of(is_matched.iter().copied().map(Some))),
            Alone::Matched => rows = rows.filter(&is_matched.into())?,
            Alone::Unmatched => {
                rows = rows.filter(&is_matched.iter().map(|is| !is).collect())?;
                let own = rows.columns.len();
                let all = self.types.len();
                let (others, at) = if side == LEFT { (own..all, own) } else { (0..all - own, 0) };
                let padding =
                    self.types[others].iter().map(|ty| new_null_array(&ty.storage(), rows.rows));
                rows.columns.splice(at..at, padding.collect::<Vec<_>>());
            }
        }
        out.push(rows, weight);
        Ok(())
    }

    /// Checks `candidates` for `rows` of `side`, and counts the `matches` of those rows.
    fn meet(
        &self,
        (side, rows, weight): (usize, &Batch, i64),
        candidates: &[Candidate],
        matches: &mut [i64],
        out: &mut Output,
    ) -> Result<()> {
        let other = &self.sides[1 - side];
        let theirs =
            other.spec.rows.decode(candidates.iter().map(|candidate| candidate.entry.row()))?;
        let mut pair = [
            rows.take(&candidates.iter().map(|candidate| candidate.row).collect())?,
            theirs.clone(),
        ];
        pair.swap(0, side);
        let [left, right] = pair;
        let passed: Vec<usize> = match &self.residual {
            Some(residual) => {
                residual.test(&side_by_side(left.clone(), right.clone()))?.set_indices().collect()
            }
            None => (0..candidates.len()).collect(),
        };
        let mut turned = Vec::new();
        for &pair in &passed {
            let Candidate { row, held, .. } = candidates[pair];
            matches[row as usize] += held.count;
            let before = held.matches.replace(held.matches.get() + weight);
            turned.extend((before.min(before + weight) == 0).then_some((pair, held.count)));
            let of_the_left = if side == LEFT { matches[row as usize] } else { before + weight };
            if self.is_single && weight > 0 && of_the_left > 1 {
                return Err(more_than_one_row());
            }
        }
        if self.gives_pairs {
            let pairs = side_by_side(
                left.project(&self.sides[LEFT].spec.output),
                right.project(&self.sides[RIGHT].spec.output),
            );
            out.push(
                repeated(&pairs, passed.iter().map(|&pair| (pair, candidates[pair].held.count)))?,
                weight,
            );
        }
        if other.spec.alone != Alone::Nothing {
            let turned = repeated(&theirs, turned.into_iter())?;
            self.alone(1 - side, &turned, &vec![weight < 0; turned.rows], -1, out)?;
            self.alone(1 - side, &turned, &vec![weight > 0; turned.rows], 1, out)?;
        }
        Ok(())
    }

    fn apply(
        &mut self,
        side: usize,
        rows: &Batch,
        weight: i64,
        out: &mut Output,
        run: &Run,
    ) -> Result<()> {
        if rows.rows == 0 {
            return Ok(());
        }
        let keyed = self.sides[side].keyed(rows)?;
        let mut matches = vec![0; rows.rows];
        let Keyed { rows: matchable, keys, .. } = &keyed;
        let mut all = matchable
            .iter()
            .zip(keys.iter())
            .flat_map(|(&row, key)| self.sides[1 - side].candidates(row, key));
        while let candidates = Vec::from_iter(all.by_ref().take(PAIRS))
            && !candidates.is_empty()
        {
            run.check()?;
            self.meet((side, rows, weight), &candidates, &mut matches, out)?;
        }
        drop(all);
        if weight < 0 && self.sides[side].spec.is_a_table {
            self.sides[side].recall(&keyed, &mut matches)?;
        }
        self.alone(
            side,
            rows,
            &Vec::from_iter(matches.iter().map(|count| *count > 0)),
            weight,
            out,
        )?;
        self.sides[side].store(&keyed, |row| (weight, matches[row]))
    }
}

impl Operator for StandingJoin {
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change> {
        let change =
            |side: usize| inputs[side].change.clone().consolidated(&self.sides[side].spec.rows);
        let left = change(LEFT)?;
        let right = change(RIGHT)?;
        let mut out = Output::default();
        self.apply(LEFT, &left.removed, -1, &mut out, run)?;
        self.apply(RIGHT, &right.removed, -1, &mut out, run)?;
        self.apply(RIGHT, &right.added, 1, &mut out, run)?;
        self.apply(LEFT, &left.added, 1, &mut out, run)?;
        for (side, other) in self.sides.iter_mut().zip(inputs.iter().rev()) {
            side.forget(other.has_ended);
        }
        let [added, removed] = out.0.map(|batches| Batch::concat(&batches, &self.types));
        Change { added: added?, removed: removed? }.consolidated(&self.output)
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        self.sides.iter().try_for_each(|side| side.save(tables))
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        self.sides.iter_mut().enumerate().try_for_each(|(number, side)| side.load(number, tables))
    }

    fn bytes(&self) -> usize {
        self.sides.iter().map(|side| side.bytes).sum()
    }
}

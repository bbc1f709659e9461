//! Finds the pairs of rows that meet a join's condition: candidates by hashing its equalities, then
//! the rest of it checked on those.

use std::ops::Range;

use arrow::array::{Array, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::Result;
use crate::data::{Batch, Comparison, KeyIndex, NO_GROUP, RowSizes, RowsByGroup, rows_that_fit};
use crate::eval::Evaluator;
use crate::functions::Environment;
use crate::pipeline::Run;
use crate::plan::{Expr, ExprKind, Layout};

/// The conditions of a join, split into hash keys and the rest.
pub(super) struct Condition {
    pub probe_keys: Vec<Evaluator>,
    pub build_keys: Vec<Evaluator>,
    /// For each key, whether NULL matches NULL.
    null_matches: Vec<bool>,
    residual: Option<Residual>,
}

/// The conditions that are not hash keys.
struct Residual {
    /// Reads `probe_columns` of the probe side, and then `build_columns` of the build side.
    condition: Evaluator,
    probe_columns: Vec<usize>,
    build_columns: Vec<usize>,
}

/// The operands of a comparison as (probe, build), if each reads one side only.
pub(crate) fn operands_by_side<'a>(
    comparison: &'a Expr,
    probe: &Layout,
    build: &Layout,
) -> Option<(&'a Expr, &'a Expr)> {
    let (ExprKind::Compare(_), [a, b]) = (&comparison.kind, comparison.args.as_slice()) else {
        return None;
    };
    let is_on = |expr: &Expr, side: &Layout| {
        expr.column_ids().all(|id| side.has(id)) && !expr.is_volatile()
    };
    [(a, b), (b, a)].into_iter().find(|(first, second)| is_on(first, probe) && is_on(second, build))
}

impl Condition {
    pub fn new(
        conditions: Vec<Expr>,
        probe: &Layout,
        build: &Layout,
        environment: &Environment,
    ) -> Result<Self> {
        let is_key = |condition: &Expr| {
            condition.is_equality() && operands_by_side(condition, probe, build).is_some()
        };
        let (keys, rest): (Vec<Expr>, Vec<Expr>) = conditions.into_iter().partition(is_key);
        let (probe_keys, build_keys): (Vec<_>, Vec<_>) =
            keys.iter().filter_map(|key| operands_by_side(key, probe, build)).unzip();
        let residual = |rest: Vec<Expr>| -> Result<Residual> {
            let (of_probe, of_build): (Vec<_>, Vec<_>) =
                Layout::read_by(&rest).columns.into_iter().partition(|c| probe.has(c.id));
            let probe_columns = probe.positions(&of_probe)?;
            let build_columns = build.positions(&of_build)?;
            let both = Layout::new([of_probe, of_build].concat());
            let condition = Evaluator::new(&Expr::all(rest), &both, environment)?;
            Ok(Residual { condition, probe_columns, build_columns })
        };
        Ok(Self {
            null_matches: keys
                .iter()
                .map(|key| key.kind == ExprKind::Compare(Comparison::NotDistinct))
                .collect(),
            probe_keys: Evaluator::each(probe_keys, probe, environment)?,
            build_keys: Evaluator::each(build_keys, build, environment)?,
            residual: (!rest.is_empty()).then(|| residual(rest)).transpose()?,
        })
    }

    /// Whether every candidate is a match.
    pub fn is_only_keys(&self) -> bool {
        self.residual.is_none()
    }

    /// Those of the candidates that meet the rest of the condition.
    pub fn check(&self, candidates: Pairs, probe: &Batch, build: &Batch) -> Result<Pairs> {
        let Some(residual) = &self.residual else { return Ok(candidates) };
        let probe_rows = UInt32Array::from(candidates.probe);
        let build_rows = UInt32Array::from(candidates.build);
        let mut both = probe.project(&residual.probe_columns).take(&probe_rows)?;
        both.columns.extend(build.project(&residual.build_columns).take(&build_rows)?.columns);
        let passes = residual.condition.test(&both)?;
        let (probe, build) = passes
            .set_indices()
            .map(|pair| (probe_rows.value(pair), build_rows.value(pair)))
            .unzip();
        Ok(Pairs { probe, build })
    }
}

/// Pairs of row numbers: `probe[i]` goes with `build[i]`.
#[derive(Default)]
pub(super) struct Pairs {
    pub probe: Vec<u32>,
    pub build: Vec<u32>,
}

impl Pairs {
    /// Takes out the first pairs: as many as make a batch, given the sizes of their rows.
    pub fn take_batch(&mut self, probe: &RowSizes, build: &RowSizes) -> Self {
        if probe.is_small() && build.is_small() {
            return std::mem::take(self);
        }
        let pairs = self.probe.iter().zip(&self.build);
        let count = rows_that_fit(pairs.map(|(&own, &other)| probe.row(own) + build.row(other)));
        Self {
            probe: self.probe.drain(..count).collect(),
            build: self.build.drain(..count).collect(),
        }
    }
}

/// The build rows, by key.
pub(super) struct Index {
    pub rows: Batch,
    pub row_sizes: RowSizes,
    groups: KeyIndex,
    /// `None` if each row has a key of its own, and so is its own group.
    members: Option<RowsByGroup>,
}

impl Index {
    /// An index that `is_for_existence` only tells whether a probe row has a match, so one build
    /// row may stand for all that have its key.
    pub fn new(
        rows: Batch,
        condition: &Condition,
        is_for_existence: bool,
        run: &Run,
    ) -> Result<Self> {
        let keys = Evaluator::arrays(&condition.build_keys, &rows)?;
        // A row with a NULL in a key that is compared by `=` matches nothing, and is left out.
        let strict = keys.iter().zip(&condition.null_matches).filter(|(_, matches)| !**matches);
        let can_match =
            strict.fold(None, |so_far, (key, _)| NullBuffer::union(so_far.as_ref(), key.nulls()));
        let (groups, group_of_row) = KeyIndex::new(&keys, rows.rows, can_match.as_ref(), run)?;
        let one_row_is_enough = is_for_existence && condition.is_only_keys();
        let members = match group_of_row {
            Some(group_of_row) if !one_row_is_enough => {
                Some(RowsByGroup::new(&group_of_row, rows.rows))
            }
            _ => None,
        };
        Ok(Self { row_sizes: RowSizes::of(&rows), rows, groups, members })
    }

    pub fn bytes(&self) -> usize {
        let member_words = self.members.as_ref().map_or(0, |all| all.starts.len() + all.rows.len());
        self.groups.bytes() + self.row_sizes.bytes() + member_words * size_of::<u32>()
    }

    /// Whether the group of a probe row is the number of its only candidate.
    pub fn is_unique(&self) -> bool {
        self.members.is_none()
    }

    /// The group of candidates for each row of `probe`, or [`NO_GROUP`].
    pub fn find(&self, probe: &Batch, condition: &Condition) -> Result<Vec<u32>> {
        self.groups.find(&Evaluator::arrays(&condition.probe_keys, probe)?, probe.rows)
    }

    /// Where the candidates of a group are, for [`row_at`](Self::row_at).
    #[inline]
    pub fn places(&self, group: u32) -> Range<usize> {
        if group == NO_GROUP {
            return 0..0;
        }
        match &self.members {
            Some(members) => members.range(group as usize),
            None => group as usize..group as usize + 1,
        }
    }

    #[inline]
    pub fn row_at(&self, place: usize) -> u32 {
        self.members.as_ref().map_or(place as u32, |members| members.rows[place])
    }

    /// Adds the candidates at `places` for one probe row.
    #[inline]
    pub fn pair_up(&self, pairs: &mut Pairs, probe_row: usize, places: Range<usize>) {
        for place in places {
            pairs.probe.push(probe_row as u32);
            pairs.build.push(self.row_at(place));
        }
    }

    /// Which rows of `probe` have a match. Candidates are tried in rounds, so a row with very many
    /// stops soon after its first.
    pub fn has_match(
        &self,
        probe: &Batch,
        condition: &Condition,
        batch_rows: usize,
        run: &Run,
    ) -> Result<BooleanBuffer> {
        let groups = self.find(probe, condition)?;
        if condition.is_only_keys() {
            return Ok(BooleanBuffer::collect_bool(probe.rows, |row| groups[row] != NO_GROUP));
        }
        let mut is_matched = vec![false; probe.rows];
        let row_sizes = RowSizes::of(probe);
        let mut untried: Vec<(usize, Range<usize>)> =
            groups.iter().map(|&group| self.places(group)).enumerate().collect();
        loop {
            untried.retain(|(row, places)| !is_matched[*row] && !places.is_empty());
            if untried.is_empty() {
                return Ok(is_matched.into());
            }
            let tries_per_row = (batch_rows / untried.len()).max(1);
            let mut candidates = Pairs::default();
            for (row, places) in &mut untried {
                let end = places.end.min(places.start + tries_per_row);
                self.pair_up(&mut candidates, *row, places.start..end);
                places.start = end;
            }
            while !candidates.probe.is_empty() {
                run.check()?;
                let some = candidates.take_batch(&row_sizes, &self.row_sizes);
                let pairs = condition.check(some, probe, &self.rows)?;
                pairs.probe.into_iter().for_each(|row| is_matched[row as usize] = true);
            }
        }
    }
}

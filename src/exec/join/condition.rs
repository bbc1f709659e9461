//! Takes a join's condition apart: equalities to hash, inequalities to search by, and the rest to
//! check on the candidates that those give.

use arrow::array::UInt32Array;

use super::inequality::{Inequality, operands_by_side};
use crate::Result;
use crate::data::{Batch, Comparison, RowSizes, rows_that_fit};
use crate::eval::Evaluator;
use crate::functions::Environment;
use crate::plan::{Expr, ExprKind, Layout};

/// Each alternative has an index of its own, and checks those before it again.
const MOST_ALTERNATIVES: usize = 16;

/// The conditions of a join, split into hash keys and the rest.
pub(super) struct Condition {
    pub probe_keys: Vec<Evaluator>,
    pub build_keys: Vec<Evaluator>,
    /// For each key, whether NULL matches NULL.
    pub null_matches: Vec<bool>,
    /// They follow from the residual, which still checks them.
    pub inequalities: Vec<Inequality>,
    /// Whether the residual is just the first of the `inequalities`.
    pub is_one_inequality: bool,
    residual: Option<Residual>,
}

/// The conditions that are not hash keys.
struct Residual {
    /// Reads `probe_columns` of the probe side, and then `build_columns` of the build side.
    condition: Evaluator,
    probe_columns: Vec<usize>,
    build_columns: Vec<usize>,
}

fn is_key(condition: &Expr, probe: &Layout, build: &Layout) -> bool {
    condition.is_equality() && operands_by_side(condition, probe, build).is_some()
}

/// The branches of `a OR b`, or of `x IN (a, b)`.
fn branches(condition: &Expr) -> Option<Vec<Expr>> {
    match (&condition.kind, condition.args.as_slice()) {
        _ if condition.args.len() > MOST_ALTERNATIVES || condition.is_volatile() => None,
        (ExprKind::Or, branches) => Some(branches.to_vec()),
        (ExprKind::InList, [value, items @ ..]) => {
            let equals = |item: &Expr| value.clone().compare(Comparison::Eq, item.clone());
            Some(items.iter().map(equals).collect())
        }
        _ => None,
    }
}

impl Condition {
    /// Conditions of which a pair that meets `conditions` meets exactly one. A join `ON a = x OR
    /// b = y` has two, `a = x` and `b = y AND (a = x) IS NOT TRUE`, and both can be hashed.
    pub fn alternatives(
        conditions: Vec<Expr>,
        probe: &Layout,
        build: &Layout,
        environment: &Environment,
    ) -> Result<Vec<Self>> {
        let whole = Self::new(conditions.clone(), probe, build, environment)?;
        if !whole.probe_keys.is_empty() || conditions.iter().any(Expr::is_volatile) {
            return Ok(vec![whole]);
        }
        let can_be_searched = |branch: &Expr| {
            branch.clone().conjuncts().iter().any(|part| {
                is_key(part, probe, build) || Inequality::is_implied_by(part, probe, build)
            })
        };
        let choice = conditions.iter().enumerate().find_map(|(place, condition)| {
            Some((place, branches(condition).filter(|all| all.iter().all(can_be_searched))?))
        });
        let Some((place, branches)) = choice else { return Ok(vec![whole]) };
        let is_not_true =
            |branch: &Expr| branch.clone().compare(Comparison::Distinct, Expr::boolean(true));
        let alternative = |(number, branch): (usize, &Expr)| {
            let mut own = conditions.clone();
            let earlier = branches[..number].iter().map(is_not_true);
            own.splice(place..=place, earlier.chain(branch.clone().conjuncts()));
            Self::new(own, probe, build, environment)
        };
        branches.iter().enumerate().map(alternative).collect()
    }

    pub fn new(
        conditions: Vec<Expr>,
        probe: &Layout,
        build: &Layout,
        environment: &Environment,
    ) -> Result<Self> {
        let (keys, rest): (Vec<Expr>, Vec<Expr>) =
            conditions.into_iter().partition(|condition| is_key(condition, probe, build));
        let mut inequalities = Vec::new();
        for condition in &rest {
            inequalities.extend(Inequality::implied_by(condition, probe, build, environment)?);
        }
        let is_one_inequality = !inequalities.is_empty()
            && matches!(&rest[..], [only] if operands_by_side(only, probe, build).is_some());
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
            inequalities,
            is_one_inequality,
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

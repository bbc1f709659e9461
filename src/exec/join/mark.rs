//! The third value of a mark join: `x IN (…)` is NULL, not FALSE, if no row matches but a
//! comparison was unknown.
//!
//! A comparison is unknown only where an operand is NULL. So two small searches settle it: the
//! probe rows that have a NULL against all build rows, and all probe rows against the build rows
//! that have one.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;

use super::condition::Condition;
use super::index::Index;
use super::inequality::operands_by_side;
use crate::Result;
use crate::data::Batch;
use crate::eval::Evaluator;
use crate::functions::Environment;
use crate::pipeline::Run;
use crate::plan::{Expr, Layout};

pub(super) struct MarkTest {
    /// The join's conditions, and `test IS NULL`.
    is_unknown: Arc<Condition>,
    probe_has_null: Evaluator,
    build_has_null: Evaluator,
}

/// The indexes for the two searches: of all build rows, and of those that have a NULL.
pub(super) struct Unknowns {
    all: Index,
    with_null: Index,
}

impl Unknowns {
    pub fn bytes(&self) -> usize {
        self.all.bytes() + self.with_null.bytes()
    }
}

/// A condition on probe rows and one on build rows. `test` can be NULL for a pair only if one of
/// them holds: for `a = b`, they are `a IS NULL` and `b IS NULL`.
pub(crate) fn null_tests(test: &Expr, probe: &Layout, build: &Layout) -> (Expr, Expr) {
    let null_tests = |comparison: &Expr| match operands_by_side(comparison, probe, build) {
        Some((of_probe, of_build)) => (of_probe.clone().null_test(), of_build.clone().null_test()),
        None => (Expr::boolean(true), Expr::boolean(false)),
    };
    let (of_probe, of_build) = test.clone().conjuncts().iter().map(null_tests).unzip();
    (Expr::any(of_probe), Expr::any(of_build))
}

impl MarkTest {
    pub fn new(
        test: &Expr,
        conditions: &[Expr],
        probe: &Layout,
        build: &Layout,
        environment: &Environment,
    ) -> Result<Self> {
        let (of_probe, of_build) = null_tests(test, probe, build);
        let is_unknown = conditions.iter().cloned().chain([test.clone().null_test()]).collect();
        Ok(Self {
            is_unknown: Condition::new(is_unknown, probe, build, environment)?.into(),
            probe_has_null: Evaluator::new(&of_probe, probe, environment)?,
            build_has_null: Evaluator::new(&of_build, build, environment)?,
        })
    }

    pub fn index(&self, build: &Batch, run: &Run) -> Result<Unknowns> {
        let with_null = build.filter(&self.build_has_null.test(build)?)?;
        let index = |rows| Index::new(rows, &self.is_unknown, true, run);
        Ok(Unknowns { all: index(build.clone())?, with_null: index(with_null)? })
    }

    /// The rows of `probe` that are not `matched` and whose test is NULL for some build row.
    pub fn unknown(
        &self,
        unknowns: &Unknowns,
        probe: &Batch,
        matched: &BooleanBuffer,
        batch_rows: usize,
        run: &Run,
    ) -> Result<BooleanBuffer> {
        let unmatched = !matched;
        let has_null = self.probe_has_null.test(probe)?;
        let mut is_unknown = vec![false; probe.rows];
        let with_null = &unmatched & &has_null;
        let without_null = &unmatched & &!&has_null;
        for (index, rows) in [(&unknowns.all, with_null), (&unknowns.with_null, without_null)] {
            if index.rows.rows > 0 {
                let found = index.has_match(&probe.filter(&rows)?, batch_rows, run)?;
                rows.set_indices().zip(&found).for_each(|(row, found)| is_unknown[row] = found);
            }
        }
        Ok(is_unknown.into())
    }
}

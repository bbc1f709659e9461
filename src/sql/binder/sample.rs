//! USING SAMPLE and TABLESAMPLE. Each row draws a number: a percentage keeps the rows below a bound,
//! and a count keeps the lowest, by a top-k.

use sqlparser::ast::{TableSampleKind, TableSampleUnit};

use super::{Binder, place};
use crate::data::{Comparison, SortOrder, Type};
use crate::plan::{Column, Expr, Plan, SortKey};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn sampled(&mut self, plan: Plan, sample: Option<&TableSampleKind>) -> Result<Plan> {
        let Some(
            TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample),
        ) = sample
        else {
            return Ok(plan);
        };
        let quantity =
            sample.quantity.as_ref().ok_or_else(|| Error::syntax("a sample needs a size"))?;
        let (plan, draw) = match &sample.seed {
            None => (plan, self.call("random", Vec::new(), None)?),
            // From the row's place and the seed, so it is the same on any number of threads.
            Some(seed) => {
                let (numbered, number) = plan.numbered(Vec::new(), Vec::new())?;
                let mixed = self.call(
                    "hash",
                    vec![self.call(
                        "hash",
                        vec![number.expr(), self.value(&seed.value, false)?],
                        None,
                    )?],
                    None,
                )?;
                (
                    numbered,
                    self.call("/", vec![mixed, Expr::literal(2_f64.powi(64), Type::Double)], None)?,
                )
            }
        };
        if quantity.unit != Some(TableSampleUnit::Percent) {
            let (count, column) = (
                self.row_count(Some(&quantity.value), "a sample")?,
                Column::new("draw", Type::Double),
            );
            let keys = vec![SortKey { expr: column.expr(), order: SortOrder::default() }];
            let sorted = Plan::Sort {
                input: Box::new(plan.extend(vec![(column, draw)])),
                keys,
                limit: None,
            };
            return Ok(Plan::Limit { input: Box::new(sorted), offset: 0, count });
        }
        let percent = self.expr(&quantity.value)?.cast(&Type::Double);
        match self.constant(&percent, "a sample")?.get::<f64>(0) {
            Some(percent @ 0.0..=100.0) => Ok(plan.filter(vec![
                draw.compare(Comparison::Lt, Expr::literal(percent / 100.0, Type::Double)),
            ])),
            _ => Err(Error::value("a sample is from 0 to 100 percent").at(place(&quantity.value))),
        }
    }
}

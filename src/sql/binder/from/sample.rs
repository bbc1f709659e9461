//! USING SAMPLE and TABLESAMPLE. Each row draws a number: a percentage keeps the rows below a
//! bound, and a count keeps the lowest, by a top-k.

use sqlparser::ast::{self, TableSampleKind, TableSampleMethod, TableSampleUnit};

use crate::data::{Comparison, SortOrder, Type, Vector};
use crate::functions::cast::OnFailure;
use crate::plan::{Column, Expr, Plan, SortKey};
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::{Binder, BoundQuery, place};
use crate::{Error, Result};

impl Binder<'_> {
    pub(in crate::sql::binder) fn sampled(
        &mut self,
        plan: Plan,
        sample: Option<&TableSampleKind>,
    ) -> Result<Plan> {
        let Some(
            TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample),
        ) = sample
        else {
            return Ok(plan);
        };
        if sample.offset.is_some() || sample.bucket.is_some() {
            return Err(Error::unsupported("OFFSET or BUCKET within a sample")
                .with_hint("put LIMIT before OFFSET".to_owned()));
        }
        let quantity =
            sample.quantity.as_ref().ok_or_else(|| Error::syntax("a sample needs a size"))?;
        // A number from 0 to 1 for each row.
        let (plan, draw) = match &sample.seed {
            None => (plan, self.call("random", Vec::new(), None)?),
            // From the row's place and the seed, so it is the same on any number of threads.
            Some(seed) => {
                let (numbered, number) = plan.numbered(Vec::new(), Vec::new())?;
                let seed = self.value(&seed.value, false)?;
                let hash = self.call("hash", vec![number.expr(), seed], None)?;
                let mixed = self.call("hash", vec![hash], None)?;
                let hash_range = Expr::literal(2_f64.powi(64), Type::Double);
                (numbered, self.call("/", vec![mixed, hash_range], None)?)
            }
        };
        let count = match (&quantity.unit, &sample.name) {
            // The parser's word for `reservoir`, whose size is exact.
            (Some(TableSampleUnit::Percent), Some(TableSampleMethod::Block)) => {
                let rows =
                    self.share_of_rows(&plan, &quantity.value, "a reservoir sample in percent")?;
                Some(rows.round() as usize)
            }
            (Some(TableSampleUnit::Percent), _) => {
                let share = self.percent(&quantity.value, "a sample")? / 100.0;
                let is_drawn = draw.compare(Comparison::Lt, Expr::literal(share, Type::Double));
                return Ok(plan.filter(vec![is_drawn]));
            }
            _ => self.row_count(Some(&quantity.value), "a sample")?,
        };
        let column = Column::new("draw", Type::Double);
        let keys = vec![SortKey { expr: column.expr(), order: SortOrder::default() }];
        let sorted =
            Plan::Sort { input: Box::new(plan.extend(vec![(column, draw)])), keys, limit: None };
        Ok(Plan::Limit { input: Box::new(sorted), offset: 0, count })
    }

    fn percent(&mut self, written: &ast::Expr, construct: &str) -> Result<f64> {
        let percent = cast(self.expr(written)?, &Type::Double, OnFailure::Error, place(written))?;
        let percent = self.constant(&percent, construct)?.get::<f64>(0);
        percent.filter(|percent| (0.0..=100.0).contains(percent)).ok_or_else(|| {
            Error::value(format!("{construct} takes from 0 to 100 percent")).at(place(written))
        })
    }

    /// How many rows `percent` of `plan` are. The plan is run while binding, to count them.
    pub(in crate::sql::binder) fn share_of_rows(
        &mut self,
        plan: &Plan,
        percent: &ast::Expr,
        construct: &str,
    ) -> Result<f64> {
        let percent = self.percent(percent, construct)?;
        let count = Column::new("rows", Type::BigInt);
        let call = self.plain_aggregate("count", Vec::new())?;
        let plan = plan.clone().aggregate(Vec::new(), vec![(count.clone(), call)]);
        let mut counted = self.rows_now(BoundQuery { plan, columns: vec![count] }, construct)?;
        let rows = Vector::constant(counted.columns.remove(0)).get::<i64>(0).unwrap_or(0);
        Ok(rows as f64 * percent / 100.0)
    }
}
